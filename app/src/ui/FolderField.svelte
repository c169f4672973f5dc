<script lang="ts">
  import { call } from "../api/client";
  import { app } from "../state/app.svelte";
  import { Loaded } from "../state/loaded.svelte";

  let { value = $bindable(), label = "Folder" }: { value: string; label?: string } = $props();
  const id = $props.id();
  const found = new Loaded(() => call("folders", { path: value }));
  const known = $derived(app.tasks?.map((task) => task.workspace) ?? []);
</script>

<label class="field grow">
  {label}
  <input
    class="mono"
    bind:value
    list={id}
    oninput={() => queueMicrotask(found.load)}
    placeholder="~/code/app"
    spellcheck="false"
  />
</label>
<datalist {id}>
  {#each new Set([...known, ...(found.value ?? [])]) as folder (folder)}<option value={folder}
    ></option>{/each}
</datalist>

<style>
  input {
    line-height: 21px;
  }
</style>
