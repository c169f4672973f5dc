<!-- Kule's own words, in which backticks mark a command. -->
<script lang="ts">
  let { text }: { text: string } = $props();
</script>

{#each text.split("`") as piece, at (at)}{#if at % 2}<code>{piece}</code>{:else}{piece}{/if}{/each}

<style>
  code {
    padding: 1px 4px;
    border-radius: 4px;
    background: color-mix(in srgb, var(--text) 8%, transparent);
  }
</style>
