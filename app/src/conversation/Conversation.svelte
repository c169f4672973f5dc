<script lang="ts">
  import { tick } from "svelte";

  import { call, listen, socket } from "../api/client";
  import type { Progress, TaskRow } from "../api/types";
  import { app } from "../state/app.svelte";
  import { attempt } from "../state/feedback.svelte";
  import Asks from "../task/Asks.svelte";
  import Empty from "../ui/Empty.svelte";
  import Icon from "../ui/Icon.svelte";
  import Composer from "./Composer.svelte";
  import Entry from "./Entry.svelte";
  import Plan from "./Plan.svelte";
  import { Transcript } from "./transcript.svelte";

  let { task, isShown }: { task: TaskRow; isShown: boolean } = $props();
  const id = $derived(task.id);
  const transcript = new Transcript();
  const isBusy = $derived(transcript.live?.is_busy === true);
  const agent = $derived(transcript.agent ?? task.agent ?? app.usualAgent);

  // Only a window of the items is in the page. It follows the end until the user scrolls up.
  const WINDOW = 160;
  const MARGIN = 600;
  let pinned = $state<number>();
  const start = $derived(pinned ?? Math.max(0, transcript.items.length - WINDOW));
  const turn = $derived(transcript.items.findLastIndex(({ type }) => type === "prompt"));
  let scroller: HTMLElement;

  $effect(() =>
    listen<Progress>(
      () => socket("follow", { task: id, after: transcript.last }),
      (progress) => transcript.hear(progress),
    ),
  );

  function keepAtEnd(content: HTMLElement): () => void {
    const sizes = new ResizeObserver(
      () => pinned === undefined && scroller.scrollTo(0, scroller.scrollHeight),
    );
    sizes.observe(content);
    sizes.observe(content.parentElement ?? content);
    return () => sizes.disconnect();
  }

  let lastTop = 0;
  async function onscroll(): Promise<void> {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    const [below, unseen] = [
      scrollHeight - scrollTop - clientHeight,
      transcript.items.length - start - WINDOW,
    ];
    const isUp = scrollTop < lastTop;
    lastTop = scrollTop;
    if (below < 8 && unseen <= 0) return void (pinned = undefined);
    if (pinned === undefined && !isUp) return;
    const by = isUp
      ? scrollTop < MARGIN
        ? -Math.min(start, WINDOW / 4)
        : 0
      : below < MARGIN
        ? Math.max(0, Math.min(unseen, WINDOW / 4))
        : 0;
    const anchor = scroller.querySelector(`[data-at="${start + Math.max(by, 0)}"]`);
    const before = anchor?.getBoundingClientRect().top ?? 0;
    pinned = start + by;
    if (!by) return;
    await tick();
    scroller.scrollBy(0, (anchor?.getBoundingClientRect().top ?? 0) - before);
    lastTop = scroller.scrollTop;
  }

  async function toEnd(): Promise<void> {
    pinned = undefined;
    await tick();
    scroller.scrollTo(0, scroller.scrollHeight);
  }

  function onkeydown(event: KeyboardEvent): void {
    const isMeant =
      event.key === "Escape" && isShown && isBusy && !document.querySelector("dialog");
    if (isMeant) void attempt(() => call("conversation/cancel", { task: id }));
  }
</script>

<svelte:window {onkeydown} />

<div class="view" hidden={!isShown}>
  <!-- svelte-ignore a11y_no_noninteractive_tabindex (the keyboard must be able to scroll it) -->
  <div
    class="scroll"
    role="log"
    aria-label="Conversation"
    tabindex="0"
    bind:this={scroller}
    {onscroll}
  >
    <div class="column stack" {@attach keepAtEnd}>
      {#each transcript.items.slice(start, start + WINDOW) as item, at (start + at)}
        <div data-at={start + at}>
          <Entry {item} task={id} {agent} isCurrent={isBusy && start + at > turn} />
        </div>
      {:else}
        {#if transcript.isLoaded && !isBusy}
          <Empty title="What should {agent} do?">
            It works on a copy, so your folder stays as it is until you commit.
          </Empty>
        {/if}
      {/each}
      {#if isBusy && task.state !== "needs_you"}
        <p class="row faint" role="status">
          <Icon name="busy" />{transcript.checking
            ? `Checking ${transcript.checking}…`
            : "Working…"}
        </p>
      {:else if task.state === "interrupted"}
        <p class="callout amber">
          This turn was interrupted. Its work is kept, and nothing is sent again. Send a prompt to
          go on.
        </p>
      {/if}
    </div>
  </div>
  <div class="column stack foot">
    {#if pinned !== undefined}<button class="latest small" onclick={toEnd}>
        Go to the latest
      </button>{/if}
    <Plan entries={transcript.plan} />
    {#if isShown}<Asks {task} />{/if}
    <Composer {task} {transcript} {agent} {isShown} onsend={toEnd} />
  </div>
</div>

<style>
  .view {
    display: flex;
    flex: 1;
    flex-direction: column;
    min-height: 0;
  }
  .scroll {
    overflow-anchor: none;
  }
  .column {
    gap: 10px;
    padding-block: 12px;
  }
  .foot {
    position: relative;
    width: 100%;
    gap: 8px;
    padding-block: 0 16px;
  }
  .latest {
    position: absolute;
    top: -38px;
    align-self: center;
    border-radius: 14px;
  }
</style>
