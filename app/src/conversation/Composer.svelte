<script lang="ts">
  import { untrack } from "svelte";

  import { call } from "../api/client";
  import type { TaskRow } from "../api/types";
  import { attempt } from "../state/feedback.svelte";
  import Action from "../ui/Action.svelte";
  import Icon from "../ui/Icon.svelte";
  import Choices from "./Choices.svelte";
  import { sendPrompt } from "./prompt";
  import PromptBox from "./PromptBox.svelte";
  import type { Transcript } from "./transcript.svelte";

  type Props = {
    task: TaskRow;
    transcript: Transcript;
    agent: string;
    isShown: boolean;
    onsend: () => void;
  };
  let { task, transcript, agent, isShown, onsend }: Props = $props();
  const key = untrack(() => `draft ${task.id}`);
  let text = $state(sessionStorage.getItem(key) ?? "");
  let isSending = $state(false);
  const isElsewhere = $derived(transcript.live !== null && !transcript.isHere);

  $effect(() => sessionStorage.setItem(key, text.slice(0, 1_000_000)));

  async function send(): Promise<void> {
    const sent = text;
    if (!sent.trim() || isSending) return;
    [text, isSending] = ["", true];
    if (!(await attempt(() => sendPrompt(task.id, agent, sent)))) restore(sent);
    isSending = false;
    onsend();
  }

  function restore(earlier: string | null): void {
    text = [earlier, text].filter(Boolean).join("\n");
  }
</script>

{#each transcript.live?.queued ?? [] as queued, place (place)}
  <p class="row small queued">
    <span class="badge grey">Queued</span><span class="clip grow">{queued}</span>
    <Action
      class="quiet"
      run={async () => restore(await call("conversation/withdraw", { task: task.id, place }))}
      disabled={isElsewhere}
    >
      Take back
    </Action>
  </p>
{/each}

<div class="card composer">
  <PromptBox
    bind:text
    task={task.id}
    commands={transcript.commands}
    {isShown}
    onenter={send}
    disabled={isElsewhere}
    placeholder={isElsewhere
      ? "This conversation began outside the app. While it lasts, you can watch, answer and stop it here."
      : `Message ${agent}. @ mentions a file, and / lists its commands.`}
  />
  <div class="row">
    <Choices {task} {transcript} {agent} disabled={isElsewhere} />
    {#if transcript.live?.is_busy}
      <Action title="Esc" run={() => call("conversation/cancel", { task: task.id })}>
        <Icon name="stop" /> Stop
      </Action>
    {/if}
    <button
      class="primary send"
      aria-label={transcript.live?.is_busy ? "Queue" : "Send"}
      aria-busy={isSending}
      disabled={!text.trim() || isElsewhere}
      onclick={send}
    >
      <Icon name={isSending ? "busy" : "send"} />
    </button>
  </div>
</div>

<style>
  .composer {
    padding: 6px 8px 8px;
    border-radius: 12px;
  }
  .composer:has(:global(textarea:focus)) {
    border-color: var(--accent);
  }
  .queued {
    padding-left: 10px;
  }
  .send {
    align-self: end;
    padding: 7px;
  }
</style>
