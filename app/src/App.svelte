<script lang="ts">
  import Sidebar from "./Sidebar.svelte";
  import NewTask from "./start/NewTask.svelte";
  import { app } from "./state/app.svelte";
  import Empty from "./ui/Empty.svelte";
  import Feedback from "./ui/Feedback.svelte";
  import Loading from "./ui/Loading.svelte";
  import Problem from "./ui/Problem.svelte";

  const [screen, subject, tab] = $derived(app.route);
  const task = $derived(app.tasks?.find(({ id }) => id === subject));
  const waiting = $derived(app.tasks?.filter(({ state }) => state === "needs_you").length);

  $effect(() => {
    const { is_dark } = app.preferences;
    document.documentElement.style.colorScheme = is_dark === null ? "" : is_dark ? "dark" : "light";
    document.title = waiting ? `(${waiting}) Kule` : "Kule";
  });
</script>

<svelte:window onkeydown={(event) => event.altKey && event.code === "KeyN" && app.go("new")} />

<div class="app">
  <Sidebar />
  <main>
    {#if app.lost}<div class="lost"><Problem failure={app.lost} /></div>{/if}
    {#if app.tasks && screen === "settings"}
      {#await import("./settings/Settings.svelte") then Settings}<Settings.default
          section={subject}
        />{/await}
    {:else if app.tasks && screen === "task"}
      {#await import("./task/Task.svelte") then Task}
        {#if task}
          {#key task.id}<Task.default {task} {tab} />{/key}
        {:else}
          <Empty title="This task is gone">
            It was removed. Choose another, or start a new one.
          </Empty>
        {/if}
      {/await}
    {:else if app.tasks}
      <NewTask />
    {:else if !app.lost}
      <Loading />
    {/if}
  </main>
</div>
<Feedback />

<style>
  .app {
    display: grid;
    grid-template: 100vh / clamp(216px, 20vw, 270px) 1fr;
  }
  main {
    display: flex;
    flex-direction: column;
  }
  .lost {
    padding: 12px;
  }
</style>
