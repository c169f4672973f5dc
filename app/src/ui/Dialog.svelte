<script lang="ts">
  import type { Snippet } from "svelte";

  type Props = { title: string; onclose: () => void; isWide?: boolean; children: Snippet };
  let { title, onclose, isWide = false, children }: Props = $props();

  function modal(dialog: HTMLDialogElement): () => void {
    const opener = document.activeElement;
    dialog.showModal();
    return () => opener instanceof HTMLElement && setTimeout(() => opener.focus());
  }
</script>

<dialog {@attach modal} {onclose} class={{ wide: isWide }} aria-label={title}>
  <div class="stack">
    <h2>{title}</h2>
    {@render children()}
  </div>
</dialog>

<style>
  dialog {
    width: 520px;
    padding: 20px;
    border: 1px solid var(--line);
    border-radius: 12px;
    background: var(--page);
    color: inherit;
    box-shadow: 0 16px 48px #0004;
    overflow-wrap: anywhere;
  }
  .wide {
    width: 860px;
  }
  ::backdrop {
    background: #0006;
  }
  dialog :global(footer) {
    display: flex;
    justify-content: end;
    gap: 8px;
  }
</style>
