<script lang="ts">
  import type { TaskRow } from "./api/types";
  import icon from "./icon.svg";
  import { app } from "./state/app.svelte";
  import { STATES, lastPart, titleOf } from "./state/words";
  import Icon from "./ui/Icon.svelte";

  const newestFirst = $derived(app.tasks?.toReversed() ?? []);
  const waiting = $derived(newestFirst.filter(({ state }) => state === "needs_you"));
  const others = $derived(newestFirst.filter(({ state }) => state !== "needs_you"));
  const workspaces = $derived([...new Set(others.map(({ workspace }) => workspace))]);

  function switchTheme(): void {
    const system = matchMedia("(prefers-color-scheme: dark)").matches;
    const wanted = !(app.preferences.is_dark ?? system);
    app.prefer({ is_dark: wanted === system ? null : wanted });
  }

  function step(event: KeyboardEvent): void {
    const by = event.altKey ? { ArrowDown: 1, ArrowUp: -1 }[event.key] : undefined;
    const links = [...document.querySelectorAll<HTMLElement>("a.task")];
    if (by) links[links.findIndex((link) => link.ariaCurrent === "true") + by]?.click();
  }
</script>

<svelte:window onkeydown={step} />

{#snippet entry(task: TaskRow, place?: string)}
  {const [state, tone] = $derived(STATES[task.state])}
  <a class="task {tone}" href="#/task/{task.id}" aria-current={app.route[1] === task.id}>
    <span class={["dot", { pulses: task.state === "working" }]}></span>
    <span class="clip">{titleOf(task)}</span>
    <span class="clip faint small about">
      {[place ?? state, task.agent].filter(Boolean).join(" · ")}
    </span>
  </a>
{/snippet}

<nav aria-label="Tasks">
  <header class="row">
    <img src={icon} alt="" width="22" height="22" />
    <h2 class="grow">Kule</h2>
    <button onclick={() => app.go("new")} title="Alt+N"><Icon name="add" /> New task</button>
  </header>
  <div class="scroll">
    {#if waiting.length}
      <h3 class="row amber toned">Needs you <span class="badge">{waiting.length}</span></h3>
      {#each waiting as task (task.id)}{@render entry(task, lastPart(task.workspace))}{/each}
    {/if}
    {#each workspaces as workspace (workspace)}
      <h3 class="row faint" title={workspace}>
        <Icon name="folder" /><span class="clip">{lastPart(workspace)}</span>
      </h3>
      {#each others.filter((task) => task.workspace === workspace) as task (task.id)}{@render entry(
          task,
        )}{/each}
    {/each}
    {#if app.tasks?.length === 0}<p class="faint small">
        Tasks show here, with those that you start in a terminal.
      </p>{/if}
  </div>
  <footer class="row">
    <button class="quiet" onclick={() => app.go("settings")}>
      <Icon name="settings" /> Settings
    </button>
    <span class="grow"></span>
    <button class="quiet" aria-label="Switch between light and dark" onclick={switchTheme}>
      <Icon name="theme" />
    </button>
  </footer>
</nav>

<style>
  nav {
    display: flex;
    flex-direction: column;
    border-right: 1px solid var(--line);
    background: var(--panel);
  }
  header {
    padding: 12px 12px 6px 14px;
  }
  footer {
    padding: 6px 8px;
    border-top: 1px solid var(--line);
  }
  .scroll {
    padding: 0 8px 8px;
  }
  h3,
  p {
    padding: 14px 6px 4px;
    font-size: 12.5px;
  }
  .task {
    display: grid;
    grid-template-columns: 8px 1fr;
    align-items: center;
    column-gap: 10px;
    padding: 6px 10px;
    border-radius: 6px;
    color: inherit;
    text-decoration: none;
    content-visibility: auto;
    contain-intrinsic-height: 40px;
  }
  .task:hover,
  .task[aria-current="true"] {
    background: var(--hover);
  }
  .about {
    grid-column: 2;
  }
  .dot {
    height: 8px;
    border-radius: 50%;
    background: var(--tone);
  }
  .pulses {
    animation: pulse 1s steps(4) infinite alternate;
  }
  @keyframes pulse {
    to {
      opacity: 0.35;
    }
  }
</style>
