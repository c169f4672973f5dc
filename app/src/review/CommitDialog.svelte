<script lang="ts">
  import { call, failureOf } from "../api/client";
  import type { Failure, Seen } from "../api/types";
  import { feedback } from "../state/feedback.svelte";
  import { count, few } from "../state/words";
  import Action from "../ui/Action.svelte";
  import Dialog from "../ui/Dialog.svelte";
  import Problem from "../ui/Problem.svelte";
  import type { Picks } from "./picks.svelte";

  type Props = { seen: Seen; picks: Picks; onclose: () => void; onchange: () => Promise<void> };
  let { seen, picks, onclose, onchange }: Props = $props();
  const asking = $derived(picks.effects.filter(({ verdict }) => verdict === "ask"));
  const [taken, inPart] = $derived([
    picks.list.length,
    picks.list.filter(([, hunks]) => hunks).length,
  ]);
  let toBranch = $state(false);
  let branch = $state<[string, string]>(["", ""]);
  let failure = $state.raw<Failure>();

  async function commit(): Promise<void> {
    const [{ task }, refresh] = [seen, onchange];
    try {
      const given = {
        seen,
        picks: picks.list,
        approve: asking.length > 0,
        branch: toBranch ? branch : undefined,
      };
      const { commit: made, files, left_behind } = await call("review/commit", given);
      const left = left_behind.length
        ? ` Packages stay in the task, so install them again: ${few(left_behind)}.`
        : "";
      const undo = async (id: string): Promise<void> => {
        await call("timeline/undo", { task, commit: id, redo: false });
        await refresh();
      };
      const action = made ? { label: "Undo", run: () => undo(made) } : undefined;
      feedback.tell({
        text: made
          ? `Committed ${count(files, "file")}${toBranch ? ` to ${branch[0]}` : ""}.${left}`
          : "There was nothing to commit.",
        action,
      });
      picks.left.clear();
      onclose();
      await refresh();
    } catch (error) {
      failure = failureOf(error);
    }
  }
</script>

<Dialog title="Commit {count(taken, 'change')}" {onclose}>
  <form class="stack">
    <p>
      {toBranch
        ? "This makes a new git branch, and leaves your files as they are."
        : `This writes to your ${seen.home ? "home" : "folder"}.`}
      {inPart ? `Of ${count(inPart, "file")}, only the chosen hunks go in.` : ""}
      {taken < picks.area.effects.length || inPart ? "The rest stays in the task." : ""} You can undo
      this.
    </p>
    {#if asking.length}
      <div class="callout amber">
        <h3>This approves {count(asking.length, "change")} that the policy asks about</h3>
        <ul class="small">
          {#each asking as { name, reason }, at (at)}<li>
              <code>{name}</code> <span class="faint">{reason}</span>
            </li>{/each}
        </ul>
      </div>
    {/if}
    {#if !seen.home}<label>
        <input type="checkbox" bind:checked={toBranch} /> Use a new git branch instead
      </label>{/if}
    {#if toBranch}
      <label class="field">Branch <input bind:value={branch[0]} /></label>
      <label class="field">Message <input bind:value={branch[1]} /></label>
    {/if}
    {#if failure}<Problem {failure} />{/if}
    <footer>
      <button type="button" onclick={onclose}>Cancel</button>
      <Action type="submit" class="primary" run={commit}>
        {asking.length ? "Approve and commit" : "Commit"}
      </Action>
    </footer>
  </form>
</Dialog>

<style>
  ul {
    max-height: 30vh;
    margin-top: 4px;
    padding-left: 18px;
    overflow: auto;
  }
</style>
