<script lang="ts">
  import SignIn from "../start/SignIn.svelte";
  import { few, sentence, visible } from "../state/words";
  import Checks from "../ui/Checks.svelte";
  import Icon, { iconOf } from "../ui/Icon.svelte";
  import Problem from "../ui/Problem.svelte";
  import Markdown from "./Markdown.svelte";
  import type { Item } from "./transcript.svelte";

  type Props = { item: Item; task: string; agent: string; isCurrent: boolean };
  let { item, task, agent, isCurrent }: Props = $props();
</script>

{#snippet changed(paths: string[])}
  <a class="changed small clip" href="#/task/{task}/review">Changed {visible(few(paths))}</a>
{/snippet}

{#if item.type === "prompt"}
  <p class="prompt">{visible(item.text)}</p>
{:else if item.type === "text"}
  <Markdown text={item.text} />
{:else if item.type === "thought"}
  <details class="faint">
    <summary class="row"><span class="row turns"><Icon name="open" /></span> Reasoning</summary>
    <div class="inner"><Markdown text={item.text} /></div>
  </details>
{:else if item.type === "tool"}
  {const isOpen = $derived(item.status !== "completed" && item.status !== "failed")}
  <details class="tool">
    <summary class="row">
      <span class="row faint">
        <Icon name={isOpen && isCurrent ? "busy" : iconOf(item.kind)} />
      </span>
      <span class={["clip", { mono: item.kind === "execute" }]}>
        {visible(item.title.slice(0, 300))}
      </span>
      {#if item.status === "failed"}<span class="badge red">failed</span>{/if}
    </summary>
    <pre class="inner faint">{visible([item.title, item.detail ?? ""].join("\n\n").trim())}</pre>
  </details>
  {#if item.paths}{@render changed(item.paths)}{/if}
{:else if item.type === "step"}
  {@render changed([...item.paths, ...(item.git ? ["git"] : [])])}
{:else if item.type === "checked"}
  <section class="card" aria-label="Checks"><Checks verification={item} /></section>
{:else if item.type === "follow_up"}
  <details class="callout blue">
    <summary><b>Kule</b> told the agent that the work is not done yet</summary>
    <pre>{item.text}</pre>
  </details>
{:else if item.type === "unsent"}
  <p class="callout grey prose"><b>Not sent:</b> {item.text}</p>
{:else if item.type === "failed"}
  <Problem failure={item} />
  {#if item.hint.includes("kule agents login")}<p class="cure"><SignIn {agent} /></p>{/if}
{:else}
  <p class="faint small prose">{sentence(visible(item.text))}</p>
{/if}

<style>
  .prompt {
    width: fit-content;
    max-width: 85%;
    max-height: 24em;
    margin: 10px 0 4px auto;
    padding: 8px 14px;
    border-radius: 14px 14px 4px;
    background: var(--hover);
    overflow: auto;
  }
  .prompt,
  .prose {
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }
  .inner {
    max-height: 22em;
    margin: 4px 0 0 7px;
    padding-left: 16px;
    border-left: 1px solid var(--line);
    overflow: auto;
  }
  .changed {
    display: block;
    width: fit-content;
    max-width: 100%;
    margin-left: 7px;
    padding-left: 16px;
    border-left: 1px solid var(--line);
    text-decoration: none;
  }
  [open] .turns {
    rotate: 90deg;
  }
  .cure {
    margin-top: 8px;
  }
</style>
