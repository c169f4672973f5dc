<script lang="ts">
  import { call } from "../api/client";
  import type { TaskReview, TaskRow } from "../api/types";
  import { Loaded, throttled } from "../state/loaded.svelte";
  import { count } from "../state/words";
  import Action from "../ui/Action.svelte";
  import Await from "../ui/Await.svelte";
  import Area from "./Area.svelte";

  let { task }: { task: TaskRow } = $props();
  const [id, revision] = $derived([task.id, task.revision]);
  const latest = new Loaded(() => call("review", { task: id }));
  // A commit names what is on the screen, so that changes only when the user asks.
  let shown = $state.raw<TaskReview>();
  let home = $state<string | null>(null);
  let openName = $state("");
  const left = new Set<string>();

  const digests = (review?: TaskReview): string | undefined =>
    review?.areas.map(({ digest }) => digest).join();
  const isStale = $derived(digests(latest.value) !== digests(shown));

  const refresh = throttled(async () => {
    await latest.load();
    if (!isStale || !shown?.areas.some(({ effects }) => effects.length)) shown = latest.value;
  });
  $effect(() => {
    void revision;
    refresh();
  });

  async function reload(): Promise<void> {
    await latest.load();
    shown = latest.value;
  }
</script>

<svelte:window onfocus={refresh} />

<Await loaded={latest} retry={reload}>
  {#snippet children(newest)}
    {const review = $derived(shown ?? newest)}
    {const area = $derived(review.areas.find((other) => other.home === home) ?? review.areas[0])}
    {#if area}
      {#key `${area.home} ${area.digest}`}
        <Area {task} {review} {area} {left} bind:openName onchange={reload}>
          {#if review.areas.length > 1}
            <select
              aria-label="Where"
              value={area.home}
              onchange={(event) =>
                (home = review.areas[event.currentTarget.selectedIndex]?.home ?? null)}
            >
              {#each review.areas as other (other.home)}
                <option value={other.home}>
                  {count(other.effects.length, "change")} in {other.home
                    ? `its home (${other.home})`
                    : "the folder"}
                </option>
              {/each}
            </select>
          {:else}
            <span class="faint">{count(area.effects.length, "change")}</span>
          {/if}
          {#if isStale && shown}
            <span class="badge amber" role="status">The task has changed since</span>
            <Action run={reload}>Refresh</Action>
          {/if}
        </Area>
      {/key}
    {/if}
  {/snippet}
</Await>
