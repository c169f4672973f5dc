<script lang="ts">
  import { feedback } from "../state/feedback.svelte";
  import Action from "./Action.svelte";
  import Dialog from "./Dialog.svelte";
  import Icon from "./Icon.svelte";
  import Problem from "./Problem.svelte";
  import Words from "./Words.svelte";
</script>

<div class="toasts stack" role="status">
  {#each feedback.toasts as toast (toast)}
    <div class="toast card row">
      <div class="grow">
        {#if toast.failure}<Problem failure={toast.failure} />{:else}<Words
            text={toast.text ?? ""}
          />{/if}
      </div>
      {#if toast.action}
        {const { label, run } = $derived(toast.action)}
        <Action run={() => run().then(() => feedback.dismiss(toast))}>{label}</Action>
      {/if}
      <button class="quiet" aria-label="Dismiss" onclick={() => feedback.dismiss(toast)}>
        <Icon name="close" />
      </button>
    </div>
  {/each}
</div>

{#if feedback.confirmation}
  {const { title, text, verb, settle } = $derived(feedback.confirmation)}
  <Dialog {title} onclose={() => settle(false)}>
    <p>{text}</p>
    <footer>
      <button onclick={() => settle(false)}>Cancel</button>
      <button class="danger" onclick={() => settle(true)}>{verb}</button>
    </footer>
  </Dialog>
{/if}

<style>
  .toasts {
    position: fixed;
    bottom: 52px;
    left: 12px;
    z-index: 5;
    width: min(380px, 90vw);
  }
  .toast {
    padding: 8px 8px 8px 12px;
    box-shadow: 0 6px 24px #0003;
    overflow-wrap: anywhere;
  }
</style>
