<!-- A section whose content depends on a folder. -->
<script lang="ts" generics="T">
  import type { Snippet } from "svelte";

  import { app } from "../state/app.svelte";
  import type { Loaded } from "../state/loaded.svelte";
  import Await from "../ui/Await.svelte";
  import FolderField from "../ui/FolderField.svelte";

  let { loaded, children }: { loaded: Loaded<T>; children: Snippet<[T]> } = $props();

  $effect(() => {
    const timer = app.folder ? setTimeout(loaded.load, 150) : undefined;
    return () => clearTimeout(timer);
  });
</script>

<div><FolderField bind:value={app.folder} /></div>
{#if app.folder}<Await {loaded} {children} />{:else}<p class="faint">
    Name a project's folder.
  </p>{/if}
