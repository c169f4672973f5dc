<!-- The agent, and what it offers to choose. -->
<script lang="ts">
  import { call } from "../api/client";
  import type { TaskRow } from "../api/types";
  import { app } from "../state/app.svelte";
  import { attempt, feedback } from "../state/feedback.svelte";
  import Action from "../ui/Action.svelte";
  import type { Transcript } from "./transcript.svelte";

  type Props = { task: TaskRow; transcript: Transcript; agent: string; disabled: boolean };
  let { task, transcript, agent, disabled }: Props = $props();
  const startable = $derived(
    app.agents.value?.filter(({ readiness }) => readiness.state === "startable") ?? [],
  );
  const names = $derived(new Set([agent, ...startable.map(({ name }) => name)]));
  const compact = new Intl.NumberFormat("en", { notation: "compact" });

  async function open(wanted: string): Promise<void> {
    const id = await call("conversation/open", { task: task.id, agent: wanted });
    app.prefer({ agent: wanted });
    if (id === task.id) return;
    feedback.tell({
      text: `Each agent has its own conversation and changes, so ${wanted} works in a fork.`,
    });
    await app.show(id);
  }

  /** The list shows what holds, so it changes only when the agent says so. */
  function pick(
    event: Event & { currentTarget: HTMLSelectElement },
    current: string,
    act: (value: string) => Promise<unknown>,
  ): void {
    const { value } = event.currentTarget;
    event.currentTarget.value = current;
    void attempt(() => act(value));
  }
</script>

<div class="row wrap grow small">
  <select
    class="quiet"
    aria-label="Agent"
    value={agent}
    {disabled}
    onchange={(event) => pick(event, agent, open)}
  >
    {#each names as name (name)}<option>{name}</option>{/each}
  </select>
  {#if transcript.isHere}
    {#each transcript.settings as { id, name, current, options }, at (at)}
      <select
        class="quiet"
        aria-label={name}
        title={name}
        value={current}
        onchange={(event) =>
          pick(event, current, (value) =>
            call("conversation/choose", { task: task.id, setting: id, value }),
          )}
      >
        {#each options as option, place (place)}<option value={option.id}>
            {option.name || option.id}
          </option>{/each}
      </select>
    {/each}
  {:else if !disabled}
    <Action class="quiet" title="Start the agent, to see what it offers" run={() => open(agent)}>
      Model and mode…
    </Action>
  {/if}
  <label
    class="faint"
    title="Tell the agent of checks that fail. Each follow-up uses your credits."
  >
    <input
      type="checkbox"
      checked={app.preferences.follows_up}
      onchange={(event) => app.prefer({ follows_up: event.currentTarget.checked })}
    /> Follow-ups
  </label>
  <span class="grow"></span>
  {#if transcript.usage}
    {const { used, size, cost } = $derived(transcript.usage)}
    <span class="faint" title="Tokens in its context, and the cost that it reports">
      {compact.format(used)} / {compact.format(size)}{cost
        ? ` · ${cost.amount.toFixed(2)} ${cost.currency}`
        : ""}
    </span>
  {/if}
</div>

<style>
  div {
    gap: 2px 6px;
  }
  select {
    max-width: 160px;
    field-sizing: content;
    text-overflow: ellipsis;
  }
  option {
    background: var(--raised);
    color: var(--text);
  }
</style>
