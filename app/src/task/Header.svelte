<script lang="ts">
  import { call } from "../api/client";
  import type { TaskRow } from "../api/types";
  import { app } from "../state/app.svelte";
  import { feedback } from "../state/feedback.svelte";
  import { STATES, count, titleOf } from "../state/words";
  import Action from "../ui/Action.svelte";
  import Icon from "../ui/Icon.svelte";

  let { task }: { task: TaskRow } = $props();
  const [label, tone] = $derived(STATES[task.state]);
  let name = $state<string>();

  async function rename(): Promise<void> {
    if (name?.trim()) await call("tasks/rename", { task: task.id, name });
    name = undefined;
  }

  async function remove(): Promise<void> {
    const review = await call("review", { task: task.id }).catch(() => undefined);
    const changes = review?.areas.reduce((sum, area) => sum + area.effects.length, 0) ?? 0;
    const lost = [
      changes && `${count(changes, "change")} that you have not committed`,
      review?.ignored.length && "its ignored files",
      "its conversation",
    ].filter((item) => typeof item === "string");
    const text = `This ends what runs in it, and throws away ${new Intl.ListFormat("en").format(lost)}. Its commits stay.`;
    if (!(await feedback.confirm(`Delete “${titleOf(task)}”?`, text, "Delete task"))) return;
    await call("tasks/remove", { task: task.id, force: !review || changes > 0 || task.is_live });
    app.go("new");
  }
</script>

<header class="row">
  <div class="grow">
    {#if name === undefined}
      <div class="row">
        <h1 class="clip">{titleOf(task)}</h1>
        <span class="badge {tone}">{label}</span>
      </div>
    {:else}
      <form class="row">
        <input
          aria-label="The task's name"
          bind:value={name}
          {@attach (box) => box.focus()}
          onkeydown={(event) =>
            event.key === "Escape" && (event.stopPropagation(), (name = undefined))}
        />
        <Action type="submit" run={rename}>Save</Action>
      </form>
    {/if}
    <p class="clip faint small">{task.workspace} · {task.id}</p>
  </div>
  {#if task.is_live}
    <Action
      class="quiet"
      title="End all that runs in this task"
      run={() => call("tasks/stop", { task: task.id })}
    >
      <Icon name="stop" /> End runs
    </Action>
  {/if}
  <button class="quiet" onclick={() => (name = task.name ?? "")}>
    <Icon name="edit" /> Rename
  </button>
  <Action
    class="quiet"
    run={async () => app.show((await call("tasks/fork", { task: task.id })).id)}
  >
    <Icon name="fork" /> Fork
  </Action>
  <Action class="quiet" run={remove}><Icon name="delete" /> Delete</Action>
</header>

<style>
  header {
    padding: 12px 16px 0 20px;
  }
  h1 {
    font-size: 17px;
  }
</style>
