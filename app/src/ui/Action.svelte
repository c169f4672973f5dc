<!-- A button whose work may take a while, or fail. -->
<script lang="ts">
  import type { HTMLButtonAttributes } from "svelte/elements";

  import { attempt } from "../state/feedback.svelte";
  import Icon from "./Icon.svelte";

  let { run, children, ...rest }: HTMLButtonAttributes & { run: () => Promise<unknown> } = $props();
  let isBusy = $state(false);

  async function onclick(event: MouseEvent): Promise<void> {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    await attempt(run);
    isBusy = false;
  }
</script>

<button type="button" aria-busy={isBusy} {onclick} {...rest}>
  {#if isBusy && !rest["aria-label"]}<Icon name="busy" />{/if}{@render children?.()}
</button>
