<script lang="ts">
  import { call } from "../api/client";
  import { app } from "../state/app.svelte";
  import { Loaded } from "../state/loaded.svelte";
  import Action from "../ui/Action.svelte";
  import { toggled } from "../ui/toggled";
  import OfFolder from "./OfFolder.svelte";

  const context = new Loaded(() => call("context", { folder: app.folder }));
  let readers = $state<string[]>([]);
  let changes = $state.raw(new Map<string, string>());
</script>

<OfFolder loaded={context}>
  {#snippet children({ rules, files })}
    <h2>The rules that every agent gets</h2>
    <p class="faint">Add your own in <code>.kule/rules.md</code>.</p>
    <pre class="card">{rules}</pre>
    <h2>Export them</h2>
    <p class="faint">
      Agents outside Kule read these files by themselves. Your own text in them is kept.
    </p>
    <ul class="card list">
      {#each files as [reader, path] (reader)}
        <li>
          <label>
            <input
              type="checkbox"
              value={reader}
              bind:checked={
                () => readers.includes(reader), (isIn) => (readers = toggled(readers, reader, isIn))
              }
            />
            <span class="reader">{reader}</span><code class="grow faint">{path}</code>
            {#if changes.has(path)}<span class="badge green">{changes.get(path)}</span>{/if}
          </label>
        </li>
      {/each}
    </ul>
    <p>
      <Action
        class="primary"
        disabled={!readers.length}
        run={async () =>
          (changes = new Map(await call("context/export", { folder: app.folder, readers })))}
      >
        Write to the folder
      </Action>
    </p>
  {/snippet}
</OfFolder>

<style>
  .reader {
    width: 100px;
  }
</style>
