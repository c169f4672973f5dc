<script lang="ts">
  import { call } from "../api/client";
  import { sendPrompt } from "../conversation/prompt";
  import { app } from "../state/app.svelte";
  import { feedback } from "../state/feedback.svelte";
  import { sentence } from "../state/words";
  import Action from "../ui/Action.svelte";
  import Await from "../ui/Await.svelte";
  import FolderField from "../ui/FolderField.svelte";
  import Readiness from "./Readiness.svelte";

  const isFirst = $derived(app.tasks?.length === 0);
  const chosen = $derived(app.agents.value?.find(({ name }) => name === app.usualAgent));
  let text = $state("");
  let name = $state("");
  let allow = $state({ git: false, ci: false });
  let form: HTMLFormElement;

  async function start(): Promise<void> {
    const { id, notes } = await call("tasks/new", { folder: app.folder, name, allow });
    for (const note of notes) feedback.tell({ text: sentence(note) });
    // If the agent does not start, the prompt waits in the task.
    sessionStorage.setItem(`draft ${id}`, text);
    try {
      if (text.trim()) await sendPrompt(id, app.usualAgent, text);
      sessionStorage.removeItem(`draft ${id}`);
    } finally {
      await app.show(id);
    }
  }

  function onkeydown(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.querySelector<HTMLElement>("[type=submit]")?.click();
  }
</script>

<svelte:window onfocus={app.agents.load} />

<div class="scroll">
  <form class="column stack" bind:this={form}>
    <div>
      <h1>{isFirst ? "Welcome to Kule" : "New task"}</h1>
      <p class="faint">
        An agent works in a sandbox, on a copy of your folder. Your own files change only when you
        commit.
      </p>
    </div>
    <FolderField bind:value={app.folder} />
    <div role="radiogroup" aria-label="Agent">
      <p class="label">Agent</p>
      <Await loaded={app.agents}>
        {#snippet children(agents)}
          <ul class="card list">
            {#each agents as agent (agent.name)}
              <li class="row">
                <label class="name">
                  <input
                    type="radio"
                    name="agent"
                    checked={agent === chosen}
                    disabled={agent.readiness.state !== "startable"}
                    onchange={() => app.prefer({ agent: agent.name })}
                  />
                  {agent.name}
                </label>
                <Readiness {agent} />
              </li>
            {/each}
          </ul>
        {/snippet}
      </Await>
      {#if chosen?.notice}<p class="faint small notice">{chosen.notice}</p>{/if}
    </div>
    <label class="field">
      What should it do?
      <textarea
        rows="3"
        bind:value={text}
        {onkeydown}
        placeholder="Leave this empty to choose a model first"
        {@attach (box) =>
          void (app.folder && !isFirst && !document.activeElement?.closest("form") && box.focus())}
      ></textarea>
    </label>
    <div class="row wrap options">
      <input bind:value={name} placeholder="Name (optional)" aria-label="Name" />
      <label><input type="checkbox" bind:checked={allow.git} /> Pass its git commits</label>
      <label><input type="checkbox" bind:checked={allow.ci} /> Pass CI files</label>
      <span class="grow"></span>
      <Action type="submit" class="primary" run={start} disabled={!app.folder.trim()}>
        Start task
      </Action>
    </div>
  </form>
</div>

<style>
  form {
    gap: 18px;
    padding-top: 6vh;
  }
  .label {
    margin-bottom: 4px;
    font-weight: 500;
  }
  .name {
    flex: none;
    width: 130px;
    font-weight: 500;
  }
  .notice {
    margin-top: 6px;
  }
  textarea {
    resize: vertical;
  }
  .options {
    gap: 8px 16px;
  }
</style>
