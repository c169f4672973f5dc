<!-- One effect: its verdict, and how its content changed. -->
<script lang="ts">
  import { call } from "../api/client";
  import type { EffectRow, HunkLines, Seen, TaskRow } from "../api/types";
  import { sendPrompt } from "../conversation/prompt";
  import { app } from "../state/app.svelte";
  import { feedback } from "../state/feedback.svelte";
  import { Loaded } from "../state/loaded.svelte";
  import { VERDICTS, count, lastPart } from "../state/words";
  import Action from "../ui/Action.svelte";
  import Await from "../ui/Await.svelte";
  import Hunk from "./Hunk.svelte";
  import type { Line } from "./lines";
  import type { Picks } from "./picks.svelte";

  type Props = {
    task: TaskRow;
    seen: Seen;
    number: number;
    effect: EffectRow;
    picks: Picks;
    onstale: () => void;
    onrollback: () => Promise<void>;
  };
  let { task, seen, number, effect, picks, onstale, onrollback }: Props = $props();
  const diff = new Loaded(() => call("review/diff", { seen, effect: number }));
  void diff.load();
  const language = $derived(lastPart(effect.name).split(".").at(-1) ?? "");
  const PAGE = 1500;
  let most = $state(PAGE);

  /** The first lines of a long diff, and how many more there are. */
  function firstOf(hunks: HunkLines[]): [HunkLines[], number] {
    let room = most;
    const cut = hunks.map((hunk) => {
      const lines = hunk.lines.slice(0, Math.max(room, 0));
      room -= hunk.lines.length;
      return { ...hunk, lines };
    });
    return [cut.filter(({ lines }) => lines.length), Math.max(0, -room)];
  }

  async function comment(line: Line, words: string): Promise<void> {
    const where = line.new ? `line ${line.new}` : `the removed line ${line.old}`;
    const text = `About ${seen.home ? "~/" : ""}${effect.name}, ${where}:\n> ${line.text.trim().slice(0, 300)}\n\n${words}`;
    await sendPrompt(task.id, task.agent ?? app.usualAgent, text);
    feedback.tell({ text: "The agent has your comment." });
  }
</script>

<article class="card" aria-label={effect.name}>
  <header>
    <div class="row">
      <h3 class="mono grow">
        {effect.from ? `${effect.from} → ` : ""}{seen.home ? "~/" : ""}{effect.name}
      </h3>
      <span class="faint small">{effect.change}</span>
      <Action class="small" run={onrollback}>{seen.home ? "Discard" : "Roll back"}</Action>
    </div>
    <p class="small why">
      <span class="badge {VERDICTS[effect.verdict]}">{effect.verdict}</span>
      {effect.reason ?? ""} <span class="faint">({effect.rules.join(", ")})</span>
    </p>
    {#if effect.notes.length}<pre>{effect.notes.join("\n")}</pre>{/if}
  </header>
  <Await loaded={diff} retry={onstale}>
    {#snippet children({ hunks, is_divisible, sides, pictures })}
      {#if pictures[0] ?? pictures[1]}
        <div class="pictures part">
          {#each ["Before", "After"] as when, at (when)}
            <figure>
              <figcaption class="faint small">{when}: {sides[at] ?? "no file"}</figcaption>
              {#if pictures[at]}<img src={pictures[at]} alt={when} />{/if}
            </figure>
          {/each}
        </div>
      {:else if (sides[0] ?? sides[1]) && (!hunks?.length || (sides[0] && sides[1] && sides[0].split(", ")[1] !== sides[1].split(", ")[1]))}
        <p class="faint part">
          {hunks ? "" : "Binary, or too large to show: "}{sides.filter(Boolean).join(" → ")}
        </p>
      {/if}
      {const [shown, more] = $derived(firstOf(hunks ?? []))}
      {#each shown as hunk, at (at)}
        {const isDivided = $derived(
          is_divisible && hunks !== null && hunks.length > 1 && effect.verdict !== "deny",
        )}
        <label class="heading mono blue">
          {#if isDivided}<input
              type="checkbox"
              aria-label="Take hunk {at + 1}"
              checked={picks.hasHunk(number, at)}
              onchange={() => picks.toggleHunk(number, at, hunks?.length ?? 0)}
            />{/if}
          <span class="clip faint">{hunk.heading}</span>
        </label>
        <div
          class={["hunk", { left: isDivided && !picks.hasHunk(number, at) }]}
          style:contain-intrinsic-height="auto {hunk.lines.length * 20}px"
        >
          <Hunk
            {hunk}
            {language}
            isSplit={app.preferences.is_split &&
              effect.change !== "created" &&
              effect.change !== "deleted"}
            oncomment={comment}
          />
        </div>
      {/each}
      {#if more}<p class="part">
          <button onclick={() => (most += 2 * PAGE)}>
            Show more of the {count(more, "line")} left
          </button>
        </p>{/if}
    {/snippet}
  </Await>
</article>

<style>
  article {
    flex: none;
    padding: 0;
    background: var(--page);
    overflow: clip;
  }
  header {
    padding: 8px 12px;
    background: var(--panel);
    overflow-wrap: anywhere;
  }
  .why,
  header pre {
    margin-top: 4px;
  }
  .heading {
    padding: 4px 12px;
    border-block: 1px solid var(--line);
    background: color-mix(in srgb, var(--tone) 7%, transparent);
  }
  .hunk {
    content-visibility: auto;
  }
  .left {
    opacity: 0.45;
  }
  .part {
    padding: 12px;
    border-top: 1px solid var(--line);
  }
  .pictures {
    display: grid;
    grid-template-columns: 1fr 1fr;
    gap: 12px;
  }
  figure {
    margin: 0;
  }
  img {
    max-width: 100%;
    max-height: 60vh;
    margin-top: 6px;
    border: 1px solid var(--line);
    background: repeating-conic-gradient(var(--hover) 0 25%, transparent 0 50%) 0 0 / 16px 16px;
  }
</style>
