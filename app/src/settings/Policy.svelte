<script lang="ts">
  import { call } from "../api/client";
  import { app } from "../state/app.svelte";
  import { Loaded } from "../state/loaded.svelte";
  import { VERDICTS, sentence } from "../state/words";
  import Action from "../ui/Action.svelte";
  import OfFolder from "./OfFolder.svelte";

  const policy = new Loaded(() => call("policy", { folder: app.folder }));
  let answer = $state({ subject: "", is_path: false, private: false, everywhere: false });

  async function allow(): Promise<void> {
    await call("policy/allow", { ...answer, folder: app.folder });
    answer.subject = "";
    await policy.load();
  }
</script>

<OfFolder loaded={policy}>
  {#snippet children({ rules, remembered })}
    <h2>Remembered answers</h2>
    <ul class="card list">
      {#each remembered as [id, text, scope] (id)}
        <li class="row">
          <span class="grow">{sentence(text)} <span class="faint">in {scope}</span></span>
          <Action
            class="small"
            run={() => call("policy/forget", { folder: app.folder, id }).then(policy.load)}
          >
            Forget
          </Action>
        </li>
      {:else}
        <li class="faint">
          None yet. An answer opens what the policy asks about, and never what it denies.
        </li>
      {/each}
      <li>
        <form class="row wrap">
          <select aria-label="Kind" bind:value={answer.is_path}>
            <option value={false}>Host</option><option value={true}>Path</option>
          </select>
          <input
            class="grow"
            aria-label="What to allow"
            bind:value={answer.subject}
            placeholder={answer.is_path ? "assets/**" : "api.example.com:443"}
          />
          {#if !answer.is_path}<label title="What a task does there cannot be undone">
              <input type="checkbox" bind:checked={answer.private} /> Private address
            </label>{/if}
          <label><input type="checkbox" bind:checked={answer.everywhere} /> Every folder</label>
          <Action type="submit" run={allow} disabled={!answer.subject.trim()}>Allow</Action>
        </form>
      </li>
    </ul>
    <h2>Rules in force</h2>
    <p class="faint">
      Deny beats ask, and ask beats pass. Add your own in <code>policy.d/</code> in Kule's home.
    </p>
    <ul class="card list">
      {#each rules as { name, verdict, reason, source, text }, at (at)}
        <li>
          <details>
            <summary class="row">
              <span class="badge verdict {VERDICTS[verdict]}">{verdict}</span>
              <b class="name">{name}</b><span class="clip grow faint small">{reason}</span>
            </summary>
            <pre class="faint">{`// ${source}\n${text}`}</pre>
          </details>
        </li>
      {/each}
    </ul>
  {/snippet}
</OfFolder>

<style>
  .verdict {
    width: 46px;
    text-align: center;
  }
  .name {
    font-weight: 500;
  }
  pre {
    margin-top: 8px;
  }
</style>
