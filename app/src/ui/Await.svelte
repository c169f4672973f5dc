<script lang="ts" generics="T">
  import type { Snippet } from "svelte";

  import type { Loaded } from "../state/loaded.svelte";
  import Loading from "./Loading.svelte";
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
  <Loading />
{:else}
  {@render children(loaded.value)}
{/if}

<style>
  .state {
    padding: 16px;
  }
</style>
