<script lang="ts">
  import { call } from "../api/client";
  import { feedback } from "../state/feedback.svelte";
  import { Loaded } from "../state/loaded.svelte";
  import Action from "../ui/Action.svelte";
  import Await from "../ui/Await.svelte";

  const secrets = new Loaded(() => call("secrets", {}));
  void secrets.load();
  const EMPTY = { name: "", hosts: "", value: "", fetch_only: false };
  let typed = $state({ ...EMPTY });

  async function add(): Promise<void> {
    const { name, hosts, value, fetch_only } = typed;
    await call("secrets/add", {
      secret: { name, hosts: hosts.split(/[\s,]+/).filter(Boolean), fetch_only },
      value,
    });
    typed = { ...EMPTY };
    await secrets.load();
  }

  async function remove(name: string): Promise<void> {
    if (
      await feedback.confirm(`Remove ${name}?`, "Kule keeps no other copy of its value.", "Remove")
    )
      await call("secrets/remove", { name }).then(secrets.load);
  }
</script>

<p class="faint">
  A task sees only a placeholder. The proxy fills the value in, for the secret's own hosts, and this
  page can never read it back.
</p>
<Await loaded={secrets}>
  {#snippet children(all)}
    <ul class="card list">
      {#each all as { name, hosts, fetch_only } (name)}
        <li class="row">
          <code>{name}</code><span class="grow faint">
            for {hosts.join(", ")}{fetch_only ? ", to fetch only" : ""}
          </span>
          <Action class="small danger" run={() => remove(name)}>Remove</Action>
        </li>
      {:else}
        <li class="faint">No secrets yet.</li>
      {/each}
    </ul>
  {/snippet}
</Await>
<h2>Add a secret</h2>
<form class="card stack" autocomplete="off">
  <div class="row">
    <label class="field grow">
      Variable <input bind:value={typed.name} placeholder="GITHUB_TOKEN" spellcheck="false" />
    </label>
    <label class="field grow">
      Hosts <input
        bind:value={typed.hosts}
        placeholder="github.com, api.github.com"
        spellcheck="false"
      />
    </label>
  </div>
  <label class="field">
    Value <input type="password" autocomplete="off" bind:value={typed.value} />
  </label>
  <div class="row">
    <label class="grow">
      <input type="checkbox" bind:checked={typed.fetch_only} /> Only for downloads and git fetches
    </label>
    <Action
      type="submit"
      class="primary"
      run={add}
      disabled={!typed.name || !typed.hosts || !typed.value}
    >
      Add secret
    </Action>
  </div>
</form>
