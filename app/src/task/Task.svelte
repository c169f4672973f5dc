<script lang="ts">
  import type { TaskRow } from "../api/types";
  import Conversation from "../conversation/Conversation.svelte";
  import Review from "../review/Review.svelte";
  import { app } from "../state/app.svelte";
  import { sentence } from "../state/words";
  import Asks from "./Asks.svelte";
  import Header from "./Header.svelte";
  import Timeline from "./Timeline.svelte";

  let { task, tab = "conversation" }: { task: TaskRow; tab?: string } = $props();
  const TABS = ["conversation", "review", "timeline", "terminal"];

  function onkeydown(event: KeyboardEvent): void {
    const wanted = event.altKey && TABS[Number(event.code.replace("Digit", "")) - 1];
    if (!wanted) return;
    event.preventDefault();
    app.go("task", task.id, wanted);
  }
</script>

<svelte:window {onkeydown} />

<Header {task} />
<nav class="tabs row" aria-label="Views">
  {#each TABS as name, at (name)}
    <a class="row" href="#/task/{task.id}/{name}" aria-current={name === tab} title="Alt+{at + 1}">
      {sentence(name)}
      {#if name === "review" && task.pending?.files}<span class="badge grey">
          {task.pending.files}
        </span>{/if}
    </a>
  {/each}
</nav>
{#if tab !== "conversation" && task.state === "needs_you"}<div class="asks stack">
    <Asks {task} />
  </div>{/if}
<Conversation {task} isShown={tab === "conversation"} />
{#if tab === "review"}
  <Review {task} />
{:else if tab === "timeline"}
  <Timeline {task} />
{:else if tab === "terminal"}
  {#await import("../ui/Terminal.svelte") then Terminal}<Terminal.default
      query={{ task: task.id }}
    />{/await}
{/if}

<style>
  .asks {
    padding: 12px 20px;
    border-bottom: 1px solid var(--line);
  }
</style>
