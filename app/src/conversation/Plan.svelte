<script lang="ts">
  import type { PlanEntry } from "../api/types";
  import { visible } from "../state/words";
  import Icon from "../ui/Icon.svelte";

  let { entries }: { entries: PlanEntry[] } = $props();
  const done = $derived(entries.filter(({ status }) => status === "completed").length);
  const next = $derived(entries.find(({ status }) => status !== "completed"));
</script>

{#if entries.length}
  <details class="card small">
    <summary class="clip">
      <b>Plan</b>
      <span class="faint">{done} of {entries.length}{next ? ` · ${visible(next.text)}` : ""}</span>
    </summary>
    <div>
      {#each entries as { text, status }, at (at)}
        <p class={["row", { faint: status === "completed" }]}>
          <Icon name={status === "completed" ? "check" : "open"} />{visible(text)}
        </p>
      {/each}
    </div>
  </details>
{/if}

<style>
  details {
    padding-block: 6px;
  }
  div {
    max-height: 25vh;
    overflow: auto;
  }
</style>
