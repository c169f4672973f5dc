<script lang="ts">
  let { rows }: { rows: [string, string][] } = $props();
</script>

<dl>
  {#each rows as [label, value] (label)}
    <dt class="faint small">{label}</dt>
    <dd class="mono">{value}</dd>
  {/each}
</dl>

<style>
  dl {
    display: grid;
    grid-template-columns: 120px 1fr;
    gap: 4px 12px;
    overflow-wrap: anywhere;
  }
</style>
