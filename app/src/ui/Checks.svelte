<script lang="ts">
  import type { Verification } from "../api/types";
  import Icon from "./Icon.svelte";

  let { verification }: { verification: Verification } = $props();
  const TONES = { passed: "green", failed: "red", failed_before: "amber" };
</script>

{#each verification.results as { name, command, state, summary, output } (name)}
  <details class={verification.is_stale ? "grey" : TONES[state]}>
    <summary class="row">
      <span class="row toned"><Icon name={state === "passed" ? "check" : "close"} /></span>
      <span>{name} {state === "passed" ? "passes" : "fails"}</span>
      <span class="faint small clip grow">
        {summary}{state === "failed_before" ? ", as it does without these changes" : ""}
      </span>
    </summary>
    <pre class="faint">{[`$ ${command}`, ...output].join("\n")}</pre>
  </details>
{/each}

<style>
  pre {
    max-height: 20em;
    margin: 4px 0 4px 24px;
    overflow: auto;
  }
</style>
