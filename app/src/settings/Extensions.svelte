<script lang="ts">
  import { call } from "../api/client";
  import { app } from "../state/app.svelte";
  import { Loaded } from "../state/loaded.svelte";
  import { sentence } from "../state/words";
  import Action from "../ui/Action.svelte";
  import Await from "../ui/Await.svelte";
  import FolderField from "../ui/FolderField.svelte";
  import Rows from "../ui/Rows.svelte";

  const extensions = new Loaded(() => call("extensions", {}));
  const reload = (): Promise<unknown> => Promise.all([extensions.load(), app.agents.load()]);
  void extensions.load();
  let folder = $state("");
</script>

<p class="faint">
  An extension brings agent profiles and MCP servers. Nothing in it runs until you approve it, and a
  change holds it again.
</p>
<Await loaded={extensions}>
  {#snippet children(all)}
    {#each all as { name, parts, warnings, digest, is_approved, flaw } (name)}
      <section class="card stack" aria-label={name}>
        <div class="row">
          <h3>{name}</h3>
          <span class="badge {flaw ? 'red' : is_approved ? 'green' : 'amber'}">
            {flaw ? "Held" : is_approved ? "Approved" : "Not approved"}
          </span>
        </div>
        {#each parts as [heading, rows], at (at)}
          {#if heading}<h3 class="small">{heading}</h3>{/if}
          <Rows {rows} />
        {/each}
        {#each warnings as warning, at (at)}<p class="callout amber small">{warning}</p>{/each}
        {#if flaw}<p class="callout red small">{sentence(flaw)}</p>{/if}
        <div class="row">
          {#if is_approved}
            <Action run={() => call("extensions/revoke", { name }).then(reload)}>Revoke</Action>
          {:else if !flaw}
            <Action
              class="primary"
              run={() => call("extensions/approve", { name, digest }).finally(reload)}
            >
              Approve
            </Action>
          {/if}
          <span class="grow"></span>
          <Action class="danger" run={() => call("extensions/remove", { name }).then(reload)}>
            Remove
          </Action>
        </div>
      </section>
    {:else}
      <p class="card faint">No extensions yet.</p>
    {/each}
  {/snippet}
</Await>
<h2>Install one</h2>
<form class="card row">
  <FolderField bind:value={folder} label="A folder with a kule-extension.toml" />
  <Action
    type="submit"
    run={() => call("extensions/install", { folder }).then(reload)}
    disabled={!folder.trim()}
  >
    Install
  </Action>
</form>

<style>
  form {
    align-items: end;
  }
</style>
