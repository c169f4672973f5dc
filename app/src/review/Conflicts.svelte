<!-- How the folder, and other tasks, stand to this work. -->
<script lang="ts">
  import { call } from "../api/client";
  import type { AreaReview, TaskReview } from "../api/types";
  import { feedback } from "../state/feedback.svelte";
  import { count, few } from "../state/words";
  import Action from "../ui/Action.svelte";

  type Props = {
    task: string;
    review: TaskReview;
    area: AreaReview;
    onchange: () => Promise<void>;
  };
  let { task, review, area, onchange }: Props = $props();
  let unresolved = $state.raw<string[]>([]);

  async function sync(prefers_task?: boolean): Promise<void> {
    const brought = await call("review/sync", { task, prefers_task });
    const marked = brought.marked.length
      ? ` Conflict markers are in ${few(brought.marked)}: have the agent resolve them.`
      : "";
    unresolved = brought.unresolved;
    feedback.tell({ text: `Brought ${count(brought.files, "file")} into the task.${marked}` });
    await onchange();
  }
</script>

{#if area.conflicts.length}
  <div class="callout red row wrap">
    <p class="grow"><b>{count(area.conflicts.length, "conflict")}:</b> {few(area.conflicts)}</p>
    {#if unresolved.length}
      <Action run={() => sync(true)}>Keep the task's side</Action>
      <Action run={() => sync(false)}>Keep your folder's</Action>
    {:else if !area.home}
      <Action run={() => sync()}>Merge your changes into the task</Action>
    {/if}
  </div>
{/if}
{#if area.merged.length}<p class="callout blue">
    You have changed these too, and they merge: {few(area.merged)}
  </p>{/if}
{#each area.home ? [] : review.shared as [other, paths] (other)}
  <p class="callout amber">Task {other} has changed these too: {few(paths)}</p>
{/each}
