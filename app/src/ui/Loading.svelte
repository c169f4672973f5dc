<script lang="ts">
  import Icon from "./Icon.svelte";
</script>

<p class="row faint" role="status"><Icon name="busy" /> Loading…</p>

<style>
  p {
    padding: 16px;
    animation: appear 0s 0.2s backwards;
  }
  @keyframes appear {
    from {
      opacity: 0;
    }
  }
</style>
