<script lang="ts">
  import { FitAddon } from "@xterm/addon-fit";
  import { Terminal } from "@xterm/xterm";
  import "@xterm/xterm/css/xterm.css";
  import { untrack } from "svelte";

  import { socket } from "../api/client";
  import type { TerminalOrder } from "../api/types";

  type Props = { query: Record<string, string | boolean>; endsWithPage?: boolean };
  let { query, endsWithPage = false }: Props = $props();
  let hasEnded = $state(false);
  let round = $state(0);
  let order: (order: TerminalOrder) => void = () => {};

  function connect(element: HTMLElement): () => void {
    const fontFamily = getComputedStyle(element).getPropertyValue("--mono");
    // A link in a task's output is text.
    const screen = new Terminal({
      fontFamily,
      fontSize: 13,
      theme: { background: "#101215" },
      linkHandler: { activate() {} },
    });
    const fit = new FitAddon();
    screen.loadAddon(fit);
    screen.open(element);
    fit.fit();
    screen.focus();
    // The shell takes Tab and Esc, so the keyboard needs another way out.
    screen.attachCustomKeyEventHandler(
      (event) => !(event.altKey && /^Digit|^KeyN$/.test(event.code)) && event.key !== "F6",
    );
    const line = socket("terminal", { ...query, rows: screen.rows, columns: screen.cols });
    const send = (data: string | Uint8Array<ArrayBuffer>): unknown =>
      line.readyState === WebSocket.OPEN && line.send(data);
    order = (given) => send(JSON.stringify(given));
    line.binaryType = "arraybuffer";
    // What is replayed may ask the terminal things that were answered long ago.
    let isReplayed = false;
    const left = new AbortController();
    line.addEventListener(
      "message",
      (event) => screen.write(new Uint8Array(event.data as ArrayBuffer), () => (isReplayed = true)),
      left,
    );
    line.addEventListener("close", () => (hasEnded = true), left);
    screen.onData((keys) => isReplayed && send(new TextEncoder().encode(keys)));
    screen.onResize(({ rows, cols }) => order({ resize: [rows, cols] }));
    const sizes = new ResizeObserver(() => fit.fit());
    sizes.observe(element);
    return () => {
      if (endsWithPage) order("hang_up");
      left.abort();
      sizes.disconnect();
      line.close();
      screen.dispose();
    };
  }

  function restart(): void {
    hasEnded = false;
    round += 1;
  }
</script>

<svelte:window
  onkeydown={(event) =>
    event.key === "F6" &&
    (event.preventDefault(), document.getElementById("terminal-way-out")?.focus())}
/>

<div class="frame">
  {#key round}<div
      class="screen"
      {@attach (element) => untrack(() => connect(element))}
    ></div>{/key}
</div>
<div class="bar row faint small">
  <span class="grow">
    {hasEnded ? "It has ended." : "It runs in the sandbox. F6 takes the keyboard out."}
  </span>
  <button id="terminal-way-out" onclick={() => (hasEnded ? restart() : order("hang_up"))}>
    {hasEnded ? "Start again" : "End it"}
  </button>
</div>

<style>
  .frame {
    flex: 1;
    min-height: 360px;
    padding: 10px;
    overflow: hidden;
    background: #101215;
    display: flex;
  }
  .screen {
    flex: 1;
  }
  .screen :global(.xterm-viewport) {
    background: none;
  }
  .bar {
    padding: 6px 12px;
  }
</style>
