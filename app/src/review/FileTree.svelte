<script lang="ts">
  import { SvelteSet } from "svelte/reactivity";

  import { VERDICTS } from "../state/words";
  import Icon from "../ui/Icon.svelte";
  import type { Picks } from "./picks.svelte";
  import { type Row, treeOf } from "./tree";

  type Props = { picks: Picks; open: number; onopen: (number: number) => void };
  let { picks, open, onopen }: Props = $props();
  const HEIGHT = 28;
  const CHANGES: Record<string, [string, string]> = {
    created: ["A", "green"],
    deleted: ["D", "red"],
    moved: ["R", "blue"],
  };
  const closed = new SvelteSet<string>();
  let filter = $state("");
  let onlyHeld = $state(false);
  let top = $state(0);
  let height = $state(0);
  let scroller: HTMLElement;
  let cursor = $derived(String(open));

  const effects = $derived(picks.area.effects);
  const rows = $derived(
    treeOf(
      effects,
      ({ name, verdict }) =>
        name.toLowerCase().includes(filter.toLowerCase()) && !(onlyHeld && verdict === "pass"),
      closed,
    ),
  );
  const shown = $derived(rows.flatMap(({ depth, numbers }) => (depth ? [] : numbers)));
  const held = $derived(effects.filter(({ verdict }) => verdict !== "pass").length);
  const first = $derived(Math.max(0, Math.floor(top / HEIGHT) - 10));

  function activate(row: Row): void {
    if (!row.isFolder) onopen(row.numbers[0] ?? 0);
    else if (!closed.delete(row.key)) closed.add(row.key);
    cursor = row.key;
  }

  function onkeydown(event: KeyboardEvent): void {
    const at = rows.findIndex(({ key }) => key === cursor);
    const to = {
      ArrowDown: at + 1,
      j: at + 1,
      ArrowUp: at - 1,
      k: at - 1,
      Home: 0,
      End: rows.length - 1,
    }[event.key];
    const row = rows[to ?? at];
    if (!row || event.altKey) return;
    if (to !== undefined) {
      if (!row.isFolder) activate(row);
      cursor = row.key;
      scroller.scrollTop = Math.min(
        to * HEIGHT,
        Math.max(scroller.scrollTop, (to + 1) * HEIGHT - height),
      );
    } else if (event.key === " ") picks.toggle(row.numbers);
    else if (["Enter", closed.has(row.key) ? "ArrowRight" : "ArrowLeft"].includes(event.key))
      activate(row);
    else return;
    event.preventDefault();
  }
</script>

{#snippet box(numbers: number[], label: string, tabindex: number)}
  {const state = $derived(picks.stateOf(numbers))}
  <input
    type="checkbox"
    aria-label="Take {label}"
    {tabindex}
    checked={state === true}
    indeterminate={state === "some"}
    disabled={numbers.every((number) => effects[number]?.verdict === "deny")}
    onchange={() => picks.toggle(numbers)}
    onclick={(event) => event.stopPropagation()}
  />
{/snippet}

<div class="row tools small">
  {@render box(shown, "all", 0)}
  <input
    class="grow"
    type="search"
    placeholder="Filter files"
    aria-label="Filter files"
    bind:value={filter}
  />
  {#if held}<label title="Show only what asks or is denied">
      <input type="checkbox" bind:checked={onlyHeld} />
      {held} held
    </label>{/if}
</div>
<div
  class="scroll"
  role="tree"
  aria-label="Changes"
  aria-activedescendant="row-{cursor}"
  tabindex="0"
  bind:this={scroller}
  bind:clientHeight={height}
  onscroll={() => (top = scroller.scrollTop)}
  {onkeydown}
>
  <div style:height="{rows.length * HEIGHT}px" style:padding-top="{first * HEIGHT}px">
    {#each rows.slice(first, first + Math.ceil(height / HEIGHT) + 20) as row (row.key)}
      {const effect = $derived(row.isFolder ? undefined : effects[row.numbers[0] ?? 0])}
      <!-- svelte-ignore a11y_click_events_have_key_events (the tree takes the keys) -->
      <div
        class="row entry"
        id="row-{row.key}"
        role="treeitem"
        tabindex="-1"
        aria-level={row.depth + 1}
        aria-selected={row.key === cursor}
        aria-expanded={row.isFolder ? !closed.has(row.key) : undefined}
        title={effect && [effect.name, effect.reason].filter(Boolean).join("\n")}
        style:height="{HEIGHT}px"
        onclick={() => (activate(row), scroller.focus())}
      >
        {@render box(row.numbers, effect?.name ?? row.key, -1)}
        <span class="indent" style:width="{row.depth * 12}px"></span>
        {#if effect}
          {const [letter, tone] = $derived(CHANGES[effect.change] ?? ["M", "grey"])}
          <span class="mono toned letter {tone}">{letter}</span>
          <span class="clip grow">{row.label}</span>
          <span
            class={["small toned", VERDICTS[effect.verdict], { badge: effect.verdict !== "pass" }]}
          >
            {effect.verdict}
          </span>
        {:else}
          <span class={["row faint", { turned: !closed.has(row.key) }]}><Icon name="open" /></span>
          <span class="clip grow faint">{row.label}</span>
        {/if}
      </div>
    {:else}
      <p class="faint entry">No file matches.</p>
    {/each}
  </div>
</div>

<style>
  .tools {
    padding: 8px 12px;
  }
  .entry {
    gap: 4px;
    padding: 0 12px;
    font-size: 13px;
    cursor: pointer;
    user-select: none;
  }
  .entry:hover,
  [aria-selected="true"] {
    background: var(--hover);
  }
  .indent {
    flex: none;
  }
  .letter {
    flex: none;
    width: 16px;
    text-align: center;
  }
  .turned {
    rotate: 90deg;
  }
</style>
