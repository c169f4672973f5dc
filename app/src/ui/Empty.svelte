<script lang="ts">
  import type { Snippet } from "svelte";

  let { title, children }: { title: string; children: Snippet } = $props();
</script>

<div class="stack">
  <h2>{title}</h2>
  <div class="stack faint">{@render children()}</div>
</div>

<style>
  div {
    align-items: center;
    gap: 8px;
    max-width: 460px;
    margin: auto;
    text-align: center;
  }
  h2 {
    margin-top: 48px;
  }
</style>
