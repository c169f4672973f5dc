<!-- Whether an agent can start, and the way to get it there. -->
<script lang="ts">
  import type { AgentRow } from "../api/types";
  import { sentence } from "../state/words";
  import Words from "../ui/Words.svelte";
  import SignIn from "./SignIn.svelte";

  let { agent }: { agent: AgentRow } = $props();
  const readiness = $derived(agent.readiness);
</script>

{#if readiness.state === "startable"}
  {#if readiness.is_signed_out}<span class="badge amber">Needs a sign-in</span>{:else}<span
      class="badge green"
    >
      Ready
    </span>{/if}
  <span class="grow faint small">
    {readiness.is_installed ? "" : "Kule fetches it at the first use."}
  </span>
  {#if readiness.is_signed_out}<SignIn agent={agent.name} />{/if}
{:else if readiness.state === "missing"}
  <span class="badge grey" title={readiness.message}>Not installed</span>
  <span class="grow faint small"><Words text={sentence(readiness.hint)} /></span>
{:else if agent.digest}
  <span class="badge amber">Not approved</span>
  <span class="grow faint small">
    Read what it opens, under <a href="#/settings/{agent.is_yours ? 'agents' : 'extensions'}">
      Settings
    </a>.
  </span>
{:else}
  <span class="badge red">Held</span>
  <span class="grow faint small"><Words text={sentence(readiness.message)} /></span>
{/if}
