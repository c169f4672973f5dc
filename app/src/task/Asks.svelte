<!-- What waits for the user: connections, and the agent's requests with exactly its options. -->
<script lang="ts">
  import { call } from "../api/client";
  import type { Permission, TaskRow } from "../api/types";
  import { visible } from "../state/words";
  import Action from "../ui/Action.svelte";

  let { task }: { task: TaskRow } = $props();
  type Ask = {
    key: string;
    who: string;
    permission: Permission;
    answer: (option: string) => Promise<unknown>;
  };

  const asks: Ask[] = $derived([
    ...task.permissions.map((permission) => ({
      key: `request ${permission.request}`,
      who: "The agent asks for a permission",
      permission,
      answer: (option: string) =>
        call("conversation/permit", { task: task.id, request: permission.request, option }),
    })),
    ...task.questions.map(([question, permission]) => ({
      key: question,
      who: "Kule holds a connection",
      permission,
      answer: (option: string) => call("questions/answer", { question, option }),
    })),
  ]);
  const first = $derived(asks[0]);
  const key = $derived(first?.key);

  // A click that comes with a card was meant for what stood there before.
  let settled = $state<string>();
  $effect(() => {
    const [shown, timer] = [key, setTimeout(() => (settled = shown), 400)];
    return () => clearTimeout(timer);
  });
</script>

{#if first}
  <section class="callout amber stack" aria-label={first.who} aria-live="assertive">
    <div>
      <p class="toned small">
        {first.who}{asks.length > 1 ? `, and ${asks.length - 1} more wait` : ""}
      </p>
      <h3>{visible(first.permission.title)}</h3>
    </div>
    {#if first.permission.detail}<pre>{visible(first.permission.detail)}</pre>{/if}
    <div class="row wrap">
      {#each first.permission.options as option, at (at)}
        <Action disabled={settled !== key} run={() => first.answer(option.id)}>
          {visible(option.name)}
        </Action>
      {/each}
    </div>
  </section>
{/if}

<style>
  section {
    gap: 8px;
  }
  h3,
  pre {
    max-height: 22vh;
    overflow: auto;
    white-space: pre-wrap;
  }
  section :global(button) {
    flex: initial;
  }
</style>
