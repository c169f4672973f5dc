<script lang="ts">
  import { sentence } from "../state/words";
  import Agents from "./Agents.svelte";
  import Context from "./Context.svelte";
  import Extensions from "./Extensions.svelte";
  import Policy from "./Policy.svelte";
  import Secrets from "./Secrets.svelte";

  let { section = "agents" }: { section?: string } = $props();
  const SECTIONS = Object.entries({
    agents: Agents,
    policy: Policy,
    secrets: Secrets,
    extensions: Extensions,
    context: Context,
  });
  const Shown = $derived(SECTIONS.find(([name]) => name === section)?.[1] ?? Agents);
</script>

<header><h1>Settings</h1></header>
<nav class="tabs row" aria-label="Settings">
  {#each SECTIONS as [name] (name)}<a href="#/settings/{name}" aria-current={name === section}>
      {sentence(name)}
    </a>{/each}
</nav>
<div class="scroll"><div class="column stack"><Shown /></div></div>

<style>
  header {
    padding: 14px 20px 0;
  }
  h1 {
    font-size: 17px;
  }
  .column :global(h2) {
    margin-top: 12px;
  }
</style>
