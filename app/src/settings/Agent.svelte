<script lang="ts">
  import { call } from "../api/client";
  import type { AgentRow, Grants, Tried } from "../api/types";
  import Readiness from "../start/Readiness.svelte";
  import SignIn from "../start/SignIn.svelte";
  import { app } from "../state/app.svelte";
  import { feedback } from "../state/feedback.svelte";
  import Action from "../ui/Action.svelte";
  import { toggled } from "../ui/toggled";
  import Rows from "../ui/Rows.svelte";

  let { agent }: { agent: AgentRow } = $props();
  const name = $derived(agent.name);
  const KINDS: [keyof Grants, string][] = [
    ["hosts", "Connect to"],
    ["state", "Write in ~/"],
    ["protected", "Keep read-only ~/"],
  ];
  let tried = $state.raw<Tried>();
  let taken = $state<Grants>({ state: [], hosts: [], protected: [] });
  const hasWishes = $derived(KINDS.some(([kind]) => tried?.grants[kind].length));

  async function trial(): Promise<void> {
    tried = await call("agents/try", { name });
    taken = structuredClone(tried.grants);
  }

  async function grant(): Promise<void> {
    await call("agents/grant", { name, grants: taken });
    tried = undefined;
    await app.agents.load();
  }

  async function remove(): Promise<void> {
    if (
      await feedback.confirm(
        `Remove ${name}?`,
        "Its profile is taken out of your agents.toml.",
        "Remove",
      )
    )
      await call("agents/remove", { name }).then(app.agents.load);
  }
</script>

<section class="card stack" aria-label={name}>
  <div class="row">
    <h3>{name}</h3>
    <span class="faint small origin">{agent.origin}</span>
    {#if agent.is_yours && agent.digest && !agent.is_approved}<span class="badge amber">
        Not approved
      </span>{:else}<Readiness {agent} />{/if}
  </div>
  <details open={!agent.is_approved}>
    <summary class="faint small">What it opens</summary>
    <div class="stack opens">
      <Rows rows={agent.rows} />
      {#each agent.warnings as warning (warning)}<p class="callout amber small">{warning}</p>{/each}
      {#if agent.can_sign_in}<p><SignIn agent={name} /></p>{/if}
    </div>
  </details>
  {#if tried}
    <div class="callout stack {tried.has_answered ? 'green' : 'grey'}">
      <p>{tried.has_answered ? "It answered:" : "It did not answer:"} {tried.text}</p>
      {#if hasWishes}
        <h3>It was refused these. Leave out what it does not need.</h3>
        <div>
          {#each KINDS as [kind, verb] (kind)}
            {#each tried.grants[kind] as item (item)}
              <label>
                <input
                  type="checkbox"
                  value={item}
                  bind:checked={
                    () => taken[kind].includes(item),
                    (isIn) => (taken[kind] = toggled(taken[kind], item, isIn))
                  }
                />
                {verb} <code>{item}</code>
              </label>
            {/each}
          {/each}
        </div>
        <p><Action run={grant}>Add to its profile</Action></p>
      {:else}
        <p class="faint">There is nothing to add to its profile.</p>
      {/if}
    </div>
  {/if}
  {#if agent.is_yours}
    <div class="row">
      {#if agent.digest}
        {const digest = $derived(agent.digest)}
        {#if agent.is_approved}
          <Action run={() => call("agents/revoke", { name }).then(app.agents.load)}>Revoke</Action>
        {:else}
          <Action
            class="primary"
            run={() => call("agents/approve", { name, digest }).finally(app.agents.load)}
          >
            Approve
          </Action>
        {/if}
        <Action run={trial} title="Runs it once in an empty folder, for up to two minutes">
          Try it
        </Action>
      {/if}
      <span class="grow"></span>
      <Action class="danger" run={remove}>Remove</Action>
    </div>
  {/if}
</section>

<style>
  section,
  .callout {
    gap: 8px;
  }
  h3,
  .origin {
    flex: none;
  }
  .opens {
    gap: 8px;
    margin-top: 8px;
  }
</style>
