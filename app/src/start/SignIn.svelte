<script lang="ts">
  import { app } from "../state/app.svelte";
  import Dialog from "../ui/Dialog.svelte";

  let { agent }: { agent: string } = $props();
  let isOpen = $state(false);
  let byCode = $state(false);

  function close(): void {
    isOpen = false;
    void app.agents.load();
  }
</script>

<button type="button" class="small" onclick={() => (isOpen = true)}>Sign in</button>

{#if isOpen}
  <Dialog title="Sign in to {agent}" onclose={close} isWide>
    <p class="faint">This is the agent's own sign-in. Its page opens in your browser.</p>
    {#await import("../ui/Terminal.svelte") then Terminal}
      {#key byCode}<Terminal.default query={{ agent, device_code: byCode }} endsWithPage />{/key}
    {/await}
    <footer>
      <label class="grow"><input type="checkbox" bind:checked={byCode} /> Use a device code</label>
      <button type="button" class="primary" onclick={close}>Done</button>
    </footer>
  </Dialog>
{/if}
