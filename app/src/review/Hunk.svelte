<script lang="ts">
  import type { HunkLines } from "../api/types";
  import { attempt } from "../state/feedback.svelte";
  import { type Line, linesOf, sideBySide, tint } from "./lines";

  type Props = {
    hunk: HunkLines;
    language: string;
    isSplit: boolean;
    oncomment: (line: Line, comment: string) => Promise<void>;
  };
  let { hunk, language, isSplit, oncomment }: Props = $props();
  const lines = $derived(linesOf(hunk, language));
  const rows = $derived(isSplit ? sideBySide(lines) : lines.map((line) => [line]));
  const TONES: Record<string, string> = { "+": "green changed", "-": "red changed" };
  let commented = $state.raw<Line>();
  let comment = $state("");

  async function send(line: Line): Promise<void> {
    if (comment.trim() && (await attempt(() => oncomment(line, comment))))
      [commented, comment] = [undefined, ""];
  }

  function onkeydown(event: KeyboardEvent, line: Line): void {
    if (event.key === "Escape") commented = undefined;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    void send(line);
  }
</script>

{#each rows as row, at (at)}
  <div class="line mono">
    {#each row as line, side (side)}
      <div class="half {line ? TONES[line.sign] : 'absent'}">
        {#if line?.sign === "\\"}
          <span class="faint note">{line.text}</span>
        {:else if line}
          <button
            class="numbers"
            tabindex={line.sign === " " ? -1 : 0}
            aria-label="Comment on {line.new ? 'line' : 'old line'} {line.new ?? line.old}"
            title="Comment on this line"
            onclick={() => (commented = line)}
          >
            {#if !isSplit || side === 0}<span>
                {line.old}
              </span>{/if}{#if !isSplit || side === 1}<span>{line.new}</span>{/if}
          </button>
          <span class="sign toned">{line.sign}</span>
          <pre {@attach (element) => tint(element, line)}>{@html line.html}</pre>
        {/if}
      </div>
    {/each}
  </div>
  {#if commented && row.includes(commented)}
    {const line = $derived(commented)}
    <div class="comment stack">
      <textarea
        aria-label="Comment"
        rows="2"
        placeholder="This goes to the agent as its next prompt"
        bind:value={comment}
        onkeydown={(event) => onkeydown(event, line)}
        {@attach (box) => box.focus()}></textarea>
      <div class="row">
        <button class="primary" disabled={!comment.trim()} onclick={() => send(line)}>
          Send to the agent
        </button>
        <button onclick={() => (commented = undefined)}>Cancel</button>
      </div>
    </div>
  {/if}
{/each}

<style>
  .line,
  .half {
    display: flex;
    line-height: 20px;
  }
  .half {
    flex: 1;
  }
  .half + .half {
    border-left: 1px solid var(--line);
  }
  .changed {
    background: color-mix(in srgb, var(--tone) 10%, transparent);
  }
  .absent {
    background: var(--panel);
  }
  .numbers {
    align-items: start;
    gap: 0;
    padding: 0 6px 0 0;
    border: 0;
    border-radius: 0;
    background: none;
    color: var(--faint);
    font-size: 11.5px;
    font-weight: 400;
    user-select: none;
  }
  .changed .numbers {
    background: color-mix(in srgb, var(--tone) 10%, transparent);
  }
  .numbers:hover:enabled {
    background: var(--accent);
    color: var(--on-accent);
  }
  .numbers span {
    width: 40px;
    text-align: right;
  }
  .sign {
    flex: none;
    width: 22px;
    text-align: center;
    user-select: none;
  }
  pre {
    tab-size: 4;
  }
  pre::highlight(added) {
    background: light-dark(#a9e8b9, #1f5c33);
  }
  pre::highlight(removed) {
    background: light-dark(#ffc2c5, #74292f);
  }
  .note {
    padding-left: 68px;
    font-style: italic;
  }
  .comment {
    gap: 8px;
    padding: 10px 14px;
    border-block: 1px solid var(--line);
    background: var(--panel);
  }
</style>
