<script lang="ts" generics="T">
  import type { Snippet } from "svelte";

  import type { Loaded } from "../state/loaded.svelte";
  import Icon from "./Icon.svelte";
  import Problem from "./Problem.svelte";

  type Props = { loaded: Loaded<T>; retry?: () => unknown; children: Snippet<[T]> };
  let { loaded, retry, children }: Props = $props();
</script>

{#if loaded.failure}
  <div class="state">
    <Problem failure={loaded.failure}>
      <button onclick={retry ?? loaded.load}>Try again</button>
    </Problem>
  </div>
{:else if loaded.value === undefined}
  <p class="state row faint late" role="status"><Icon name="busy" /> Loading…</p>
{:else}
  {@render children(loaded.value)}
{/if}

<style>
  .state {
    padding: 16px;
  }
  .late {
    animation: appear 0s 0.2s backwards;
  }
  @keyframes appear {
    from {
      opacity: 0;
    }
  }
</style>
