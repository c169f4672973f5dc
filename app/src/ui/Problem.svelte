<script lang="ts">
  import type { Snippet } from "svelte";

  import type { Failure } from "../api/types";
  import { sentence, visible } from "../state/words";
  import Words from "./Words.svelte";

  let { failure, children }: { failure: Failure; children?: Snippet } = $props();
</script>

<div class="callout red" role="alert">
  <h3><Words text={sentence(visible(failure.message))} /></h3>
  {#if failure.details.length}<pre class="faint">{failure.details.join("\n")}</pre>{/if}
  <p><Words text={sentence(failure.hint)} /></p>
  {#if children}<div class="row">{@render children()}</div>{/if}
</div>

<style>
  pre {
    max-height: 14em;
    margin: 4px 0;
    overflow: auto;
  }
  .row {
    margin-top: 8px;
  }
</style>
