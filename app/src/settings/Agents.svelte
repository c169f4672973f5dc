<script lang="ts">
  import { call } from "../api/client";
  import { app } from "../state/app.svelte";
  import { feedback } from "../state/feedback.svelte";
  import { Loaded } from "../state/loaded.svelte";
  import { sentence } from "../state/words";
  import Action from "../ui/Action.svelte";
  import Await from "../ui/Await.svelte";
  import Agent from "./Agent.svelte";

  void app.agents.load();
  const registry = new Loaded(() => call("agents/registry", {}));
  let isBrowsing = $state(false);
  let filter = $state("");

  async function add(name: string, steps: string[]): Promise<void> {
    await call("agents/add", { name });
    await app.agents.load();
    const first = steps.length ? ` First: ${steps.join("; ")}.` : "";
    feedback.tell({
      text: `Added ${name}, which opens nothing yet. Try it, and then approve it.${first}`,
    });
  }
</script>

<p class="faint">
  A profile says how an agent starts, and what it may open beyond a task's copy. One of yours runs
  only as you have approved it.
</p>
<Await loaded={app.agents}>
  {#snippet children(agents)}
    {#each agents as agent, at (`${at} ${agent.name}`)}<Agent {agent} />{/each}
  {/snippet}
</Await>

<h2>The ACP registry</h2>
{#if isBrowsing}
  <Await loaded={registry}>
    {#snippet children(listed)}
      <input
        type="search"
        placeholder="Search"
        aria-label="Search the registry"
        bind:value={filter}
      />
      <ul class="card list">
        {#each listed.filter(({ id, description }) => `${id} ${description}`
            .toLowerCase()
            .includes(filter.toLowerCase())) as { id, version, description, steps, can_run }, at (at)}
          <li class="row">
            <div class="grow">
              <h3>{id} <span class="faint small">{version}</span></h3>
              <p class="faint small">{description}</p>
              {#each steps as step (step)}<p class="small">{sentence(step)}</p>{/each}
            </div>
            {#if app.agents.value?.some(({ name }) => name === id)}
              <span class="badge grey">added</span>
            {:else if can_run}
              <Action run={() => add(id, steps)}>Add</Action>
            {:else}
              <span class="badge grey">not for this system</span>
            {/if}
          </li>
        {:else}
          <li class="faint">No agent matches.</li>
        {/each}
      </ul>
    {/snippet}
  </Await>
{:else}
  <p class="row">
    <span class="grow faint">
      Add any other agent that speaks ACP. This fetches the public list.
    </span>
    <button onclick={() => ((isBrowsing = true), registry.load())}>Browse</button>
  </p>
{/if}
