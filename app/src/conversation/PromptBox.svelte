<!-- The text of a prompt, with a menu for `@` and `/`. -->
<script lang="ts">
  import { tick } from "svelte";

  import { call } from "../api/client";
  import type { SlashCommand } from "../api/types";
  import { Loaded, throttled } from "../state/loaded.svelte";

  type Props = {
    text: string;
    task: string;
    commands: SlashCommand[];
    placeholder: string;
    disabled: boolean;
    isShown: boolean;
    onenter: () => void;
  };
  let {
    text = $bindable(),
    task,
    commands,
    placeholder,
    disabled,
    isShown,
    onenter,
  }: Props = $props();
  let box: HTMLTextAreaElement;
  /** The word before the cursor, if a menu is open for it. */
  let word = $state("");
  let chosen = $state(0);

  const files = new Loaded(() => call("tasks/files", { task, part: word.slice(1) }));
  const search = throttled(files.load);
  const options: [string, string][] = $derived(
    word.startsWith("@")
      ? (files.value ?? [])
          .filter((file) => file.toLowerCase().includes(word.slice(1).toLowerCase()))
          .map((file) => [file, ""])
      : commands
          .map(({ name, description }): [string, string] => [`/${name}`, description])
          .filter(([name]) => word && name.startsWith(word)),
  );

  $effect(() => void (isShown && !disabled && box.focus()));

  function oninput(): void {
    word = /^\/\S*$|(?<=^|\s)@\S*$/.exec(box.value.slice(0, box.selectionStart))?.[0] ?? "";
    chosen = 0;
    if (word.startsWith("@")) search();
  }

  async function take(option: string): Promise<void> {
    const before = `${text.slice(0, box.selectionStart - word.length)}${option} `;
    [text, word] = [before + text.slice(box.selectionStart), ""];
    await tick();
    box.setSelectionRange(before.length, before.length);
  }

  function onkeydown(event: KeyboardEvent): void {
    const [option, by] = [options[chosen]?.[0], { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    const isEnter = event.key === "Enter" && !event.shiftKey;
    if (event.isComposing) return;
    if (option && by) chosen = (chosen + by + options.length) % options.length;
    else if (option && (isEnter || event.key === "Tab")) void take(option);
    else if (option && event.key === "Escape") word = "";
    else if (isEnter) onenter();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
</script>

<div class="box">
  {#if options.length}
    <div class="card menu" role="listbox" aria-label="Completions">
      {#each options as [option, about], at (at)}
        <button
          class="quiet"
          role="option"
          tabindex="-1"
          aria-selected={at === chosen}
          onmousedown={(event) => (event.preventDefault(), take(option))}
          {@attach (button) => void (at === chosen && button.scrollIntoView({ block: "nearest" }))}
        >
          <span class="mono clip name">{option}</span><span class="faint small clip grow">
            {about}
          </span>
        </button>
      {/each}
    </div>
  {/if}
  <textarea
    aria-label="Prompt"
    rows={Math.min(10, Math.max(2, text.split("\n").length))}
    bind:this={box}
    bind:value={text}
    {placeholder}
    {disabled}
    {oninput}
    {onkeydown}
    onblur={() => (word = "")}></textarea>
</div>

<style>
  .box {
    position: relative;
  }
  textarea {
    display: block;
    width: 100%;
    min-height: 50px;
    max-height: 30vh;
    padding-inline: 6px;
    border: 0;
    outline: 0;
    background: none;
    resize: none;
    opacity: 1;
    field-sizing: content;
  }
  .menu {
    position: absolute;
    inset: auto -8px calc(100% + 12px);
    z-index: 2;
    display: flex;
    flex-direction: column;
    max-height: 240px;
    padding: 4px;
    overflow: auto;
    box-shadow: 0 6px 24px #0002;
  }
  .menu button {
    gap: 12px;
    color: inherit;
    font-weight: 400;
    text-align: left;
  }
  .menu [aria-selected="true"] {
    background: var(--hover);
  }
</style>
