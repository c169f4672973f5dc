import type {
  Event,
  Live,
  PlanEntry,
  Progress,
  Setting,
  SlashCommand,
  ToolStatus,
  Update,
} from "../api/types";

type Tool = {
  type: "tool";
  title: string;
  kind: string;
  status: ToolStatus;
  detail?: string;
  paths?: string[];
};
type AsItIs = "prompt" | "step" | "checked" | "follow_up" | "unsent" | "failed";
export type Item =
  Tool | { type: "text" | "thought" | "notice"; text: string } | Extract<Event, { type: AsItIs }>;

const REASONS = new Map(
  Object.entries({
    cancelled: "The turn was cancelled.",
    max_tokens: "The agent stopped at its limit on tokens.",
    max_turn_requests: "The agent stopped at its limit on requests.",
    refusal: "The agent refused to go on.",
  }),
);

/** A task's events, gathered into what the page shows. An item that changes is replaced. */
export class Transcript {
  items = $state.raw<Item[]>([]);
  plan = $state.raw<PlanEntry[]>([]);
  settings = $state.raw<Setting[]>([]);
  commands = $state.raw<SlashCommand[]>([]);
  usage = $state.raw<Extract<Update, { type: "usage" }>>();
  /** The check that is running. */
  checking = $state<string>();
  /** The agent that `settings` are of. */
  agent = $state<string>();
  live = $state.raw<Live | null>(null);
  isHere = $state(false);
  isLoaded = $state(false);
  /** The number of the last event. */
  last = 0;

  #items: Item[] = [];
  #tools = new Map<string, number>();
  #isDue = false;

  hear({ events, is_partial, live, is_here }: Progress): void {
    for (const [number, event] of events) {
      this.last = number;
      this.#add(event);
    }
    if (is_partial) return;
    [this.live, this.isHere] = [live, is_here];
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(
      () => ([this.#isDue, this.isLoaded, this.items] = [false, true, [...this.#items]]),
    );
  }

  #add(event: Event): void {
    const [items, last] = [this.#items, this.#items.at(-1)];
    switch (event.type) {
      case "text":
      case "thought":
        if (last?.type === event.type)
          items[items.length - 1] = { ...last, text: last.text + event.text };
        else if (event.text.trim()) items.push(event);
        break;
      case "tool_call":
        if (this.#amend(event.id, event)) break;
        this.#tools.set(event.id, items.length);
        items.push({ ...event, type: "tool", detail: event.detail ?? undefined });
        break;
      case "tool_update":
        this.#amend(event.id, event);
        break;
      case "step":
        if (
          !this.#amend(event.call ?? "", { paths: [...event.paths, ...(event.git ? ["git"] : [])] })
        )
          items.push(event);
        break;
      case "prompt":
      case "follow_up":
        this.#tools.clear();
        items.push(event);
        break;
      case "checking":
        this.checking = event.name;
        break;
      case "checked":
      case "failed":
        this.checking = undefined;
        if (event.type === "failed" || event.results.length) items.push(event);
        break;
      case "ended":
        this.checking = undefined;
        if (event.reason !== "end_turn")
          this.#notice(REASONS.get(event.reason) ?? `The agent stopped: ${event.reason}`);
        break;
      case "notice":
      case "unsent":
        items.push(event);
        break;
      case "forgotten":
        this.#notice("The agent could not resume this conversation, and starts a new one.");
        break;
      case "permission_cancelled":
        this.#notice(`A request for permission had no answer: ${event.title}`);
        break;
      case "opened":
        if (this.agent && this.agent !== event.agent) this.commands = [];
        this.agent = event.agent;
        break;
      case "plan":
        this.plan = event.entries;
        break;
      case "settings":
        this.settings = event.settings;
        break;
      case "commands":
        this.commands = event.commands;
        break;
      case "usage":
        this.usage = event;
    }
  }

  /** Says whether there is such a call. */
  #amend(id: string, change: { [Key in Exclude<keyof Tool, "type">]?: Tool[Key] | null }): boolean {
    const at = this.#tools.get(id) ?? -1;
    const tool = this.#items[at];
    if (tool?.type !== "tool") return false;
    const given = Object.entries(change).filter(([, value]) => value !== null);
    this.#items[at] = { ...tool, ...Object.fromEntries(given), type: "tool" };
    return true;
  }

  #notice(text: string): void {
    this.#items.push({ type: "notice", text });
  }
}
