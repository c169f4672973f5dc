<script lang="ts">
  import { call } from "../api/client";
  import type { TaskRow } from "../api/types";
  import { app } from "../state/app.svelte";
  import { feedback } from "../state/feedback.svelte";
  import { Loaded, throttled } from "../state/loaded.svelte";
  import { count, sentence } from "../state/words";
  import Action from "../ui/Action.svelte";
  import Await from "../ui/Await.svelte";

  let { task }: { task: TaskRow } = $props();
  const [id, revision] = $derived([task.id, task.revision]);
  const timeline = new Loaded(() => call("timeline", { task: id }));
  const refresh = throttled(timeline.load);
  const clock = new Intl.DateTimeFormat(undefined, {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });
  let port = $state("");

  $effect(() => {
    void revision;
    refresh();
  });

  async function rewind(step: number): Promise<void> {
    const saved = await call("timeline/rewind", { task: id, step });
    const action = {
      label: "Take that back",
      run: () => call("timeline/rewind", { task: id, step: saved }),
    };
    feedback.tell({ text: `The task is at step ${step}.`, action });
  }

  async function undo(commit: string, redo: boolean): Promise<void> {
    const files = await call("timeline/undo", { task: id, commit, redo });
    feedback.tell({ text: `${redo ? "Applied again" : "Took back"}: ${count(files, "file")}.` });
  }

  async function allow(subject: string): Promise<void> {
    await call("policy/allow", {
      folder: task.workspace,
      subject,
      is_path: false,
      private: false,
      everywhere: false,
    });
    feedback.tell({ text: `Tasks in this folder may now reach ${subject}.` });
  }
</script>

<div class="scroll">
  <Await loaded={timeline}>
    {#snippet children({ entries, hosts, ports, commits })}
      {const undone = $derived(new Map(commits))}
      <div class="columns">
        <section class="stack">
          <h2>Steps and commits</h2>
          <ol class="card list">
            {#each entries as { time, text, step, commit }, at (entries.length - at)}
              <li class={["row entry", { faint: step === null && !commit }]}>
                <time class="faint small">{clock.format(time * 1000)}</time>
                <span class="clip grow" title={text}>{sentence(text)}</span>
                {#if step !== null}
                  <Action class="small" run={() => rewind(step)}>Rewind</Action>
                  <Action
                    class="small"
                    run={async () => app.show((await call("tasks/fork", { task: id, step })).id)}
                  >
                    Fork
                  </Action>
                {:else if commit}
                  {#if undone.get(commit)}<span class="badge grey">undone</span>{/if}
                  <Action class="small" run={() => undo(commit, undone.get(commit) === true)}>
                    {undone.get(commit) ? "Redo" : "Undo"}
                  </Action>
                {/if}
              </li>
            {/each}
          </ol>
        </section>
        <section class="stack">
          <h2>Connections</h2>
          <ul class="card list">
            {#each hosts as { target, outcome, why, count: times, asks }, at (at)}
              <li class="row">
                <div class="grow">
                  <p class="mono">{target}</p>
                  <p class="faint small">{count(times, "time")} · {why}</p>
                </div>
                <span class="badge {{ passed: 'green', refused: 'red' }[outcome] ?? 'amber'}">
                  {outcome}
                </span>
                {#if asks}<Action class="small" run={() => allow(target)}>Allow</Action>{/if}
              </li>
            {:else}
              <li class="faint">The task has made none.</li>
            {/each}
          </ul>
          <h2>Published ports</h2>
          <ul class="card list">
            {#each ports as [inside, outside] (outside)}
              <li>
                Port {inside} is at
                <a href="http://127.0.0.1:{outside}" target="_blank" rel="noreferrer">
                  127.0.0.1:{outside}
                </a>
              </li>
            {/each}
            <li>
              {#if task.is_live}
                <form class="row">
                  <input
                    class="grow"
                    bind:value={port}
                    aria-label="A port of the task"
                    placeholder="3000"
                  />
                  <Action
                    type="submit"
                    run={() => call("timeline/publish", { task: id, port }).then(timeline.load)}
                  >
                    Publish
                  </Action>
                </form>
              {:else}
                <span class="faint">Start a server in the terminal, and you can open it here.</span>
              {/if}
            </li>
          </ul>
        </section>
      </div>
    {/snippet}
  </Await>
</div>

<style>
  .columns {
    display: grid;
    grid-template-columns: 3fr 2fr;
    align-items: start;
    gap: 24px;
    padding: 20px;
  }
  @media (width < 1050px) {
    .columns {
      grid-template-columns: 1fr;
    }
  }
  .entry {
    min-height: 45px;
    content-visibility: auto;
    contain-intrinsic-height: 28px;
  }
  time {
    flex: none;
    width: 92px;
  }
</style>
