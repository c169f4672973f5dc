<!-- One state of a task's copy, or of one of its homes. -->
<script lang="ts">
  import type { Snippet } from "svelte";

  import { call } from "../api/client";
  import type { AreaReview, TaskReview, TaskRow } from "../api/types";
  import { app } from "../state/app.svelte";
  import { feedback } from "../state/feedback.svelte";
  import { count, few } from "../state/words";
  import Action from "../ui/Action.svelte";
  import Checks from "../ui/Checks.svelte";
  import Empty from "../ui/Empty.svelte";
  import Change from "./Change.svelte";
  import CommitDialog from "./CommitDialog.svelte";
  import Conflicts from "./Conflicts.svelte";
  import FileTree from "./FileTree.svelte";
  import { Picks } from "./picks.svelte";

  type Props = {
    task: TaskRow;
    review: TaskReview;
    area: AreaReview;
    openName: string;
    left: Set<string>;
    onchange: () => Promise<void>;
    children: Snippet;
  };
  let { task, review, area, openName = $bindable(), left, onchange, children }: Props = $props();
  // svelte-ignore state_referenced_locally (another digest gets another component)
  const [picks, seen] = [
    new Picks(area, left),
    { task: task.id, home: area.home, digest: area.digest },
  ];
  const open = $derived(
    Math.max(
      0,
      area.effects.findIndex(({ name }) => name === openName),
    ),
  );
  const effect = $derived(area.effects[open]);
  const taken = $derived(picks.list.length);
  let isCommitting = $state(false);

  /** `along` names the other effects that the daemon has said would go too. */
  async function rollBack(effects: number[], along: string[] = []): Promise<void> {
    const [refresh, what] = [onchange, count(effects.length + along.length, "change")];
    const verb = seen.home ? "Discard" : "Roll back";
    const warnings = [
      along.length && `A folder or a repository goes back whole, so this also takes ${few(along)}.`,
      seen.home && "Changes in a task's home cannot be brought back.",
    ].filter(Boolean);
    if (warnings.length && !(await feedback.confirm(`${verb} ${what}?`, warnings.join(" "), verb)))
      return;
    const answer = await call("review/rollback", { seen, effects, along: along.length > 0 });
    if (answer.state === "wider") return rollBack(effects, answer.along);
    const { step } = answer;
    const action =
      step === null
        ? undefined
        : {
            label: "Take that back",
            run: () => call("timeline/rewind", { task: seen.task, step }).then(refresh),
          };
    feedback.tell({ text: `Threw away ${what}.`, action });
    await refresh();
  }
</script>

<div class="bar row wrap">
  {@render children()}
  <span class="grow"></span>
  {#if effect}
    <label class="faint">
      <input
        type="checkbox"
        checked={app.preferences.is_split}
        onchange={(event) => app.prefer({ is_split: event.currentTarget.checked })}
      /> Side by side
    </label>
    {#if !seen.home}<Action run={() => call("review/verify", { task: seen.task }).then(onchange)}>
        Run checks
      </Action>{/if}
    <Action class="danger" run={() => rollBack([...area.effects.keys()])}>
      {seen.home ? "Discard all" : "Roll back all"}
    </Action>
    <button class="primary" disabled={!taken} onclick={() => (isCommitting = true)}>
      Commit {count(taken, "change")}…
    </button>
  {/if}
</div>
{#if effect}
  <div class="panes">
    <aside>
      <FileTree {picks} {open} onopen={(number) => (openName = area.effects[number]?.name ?? "")} />
      {#if !seen.home && (review.checks.results.length || review.ignored.length)}
        <footer class="small">
          {#if review.checks.results.length}
            <h3 class="small">
              Checks{review.checks.is_stale ? ", from before the last changes" : ""}
            </h3>
            <Checks verification={review.checks} />
          {/if}
          {#if review.ignored.length}<p class="faint">
              Ignored, and left in the task: {few(review.ignored)}
            </p>{/if}
        </footer>
      {/if}
    </aside>
    {#key open}
      <div class="scroll stack">
        <Conflicts task={seen.task} {review} {area} {onchange} />
        <Change
          {task}
          {seen}
          number={open}
          {effect}
          {picks}
          onstale={onchange}
          onrollback={() => rollBack([open])}
        />
      </div>
    {/key}
  </div>
{:else}
  <Empty title="No changes">
    What an agent or a command changes shows here. You can undo earlier commits in the timeline.
    {#if review.ignored.length}<p>Ignored, and left in the task: {few(review.ignored)}</p>{/if}
  </Empty>
{/if}
{#if isCommitting}<CommitDialog
    {seen}
    {picks}
    {onchange}
    onclose={() => (isCommitting = false)}
  />{/if}

<style>
  .bar {
    padding: 8px 16px 8px 20px;
    border-bottom: 1px solid var(--line);
  }
  .bar label {
    margin-right: 8px;
  }
  .panes {
    display: grid;
    flex: 1;
    grid-template: 100% / clamp(200px, 22vw, 320px) 1fr;
    min-height: 0;
  }
  aside {
    display: flex;
    flex-direction: column;
    border-right: 1px solid var(--line);
  }
  footer {
    display: grid;
    gap: 4px;
    max-height: 40%;
    padding: 10px 12px;
    border-top: 1px solid var(--line);
    overflow: auto;
  }
  .scroll {
    padding: 16px;
  }
</style>
