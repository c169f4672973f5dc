import { call, failureOf, listen, signIn, socket } from "../api/client";
import type { Failure, Preferences, TaskRow } from "../api/types";
import { Loaded } from "./loaded.svelte";

/** What every screen shares. */
class App {
  /** Undefined until the daemon has answered. */
  tasks = $state.raw<TaskRow[]>();
  /** Why the daemon is out of reach, if it is. */
  lost = $state.raw<Failure>();
  route = $state.raw<string[]>([]);
  preferences = $state<Preferences>({
    is_dark: null,
    is_split: false,
    follows_up: true,
    agent: null,
  });
  agents = new Loaded(() => call("agents", {}));
  /** Where `kule app` ran, and then the last folder that the user chose. */
  folder = $state(sessionStorage.getItem("folder") ?? "");

  async start(): Promise<void> {
    if (!location.hash.startsWith("#/")) {
      const given = new URLSearchParams(location.hash.slice(1));
      history.replaceState(null, "", "#/");
      this.folder = given.get("folder") ?? this.folder;
      sessionStorage.setItem("folder", this.folder);
      await signIn(given);
    }
    const follow = (): void => {
      if (/^#[^/]/.test(location.hash)) return location.reload();
      this.route = location.hash.split("/").slice(1);
    };
    addEventListener("hashchange", follow);
    follow();
    listen<TaskRow[]>(
      () => socket("watch"),
      (tasks) => {
        this.lost = undefined;
        this.tasks = tasks;
        this.folder ||= tasks.at(-1)?.workspace ?? "";
      },
      () => void call("tasks", {}).catch((error: unknown) => (this.lost = failureOf(error))),
    );
    void this.agents.load();
    this.preferences = await call("preferences", {}).catch(() => this.preferences);
  }

  go(...route: string[]): void {
    location.hash = `#/${route.join("/")}`;
  }

  /** Opens a task that this window has just made, and the daemon has not yet told it of. */
  async show(task: string): Promise<void> {
    const isKnown = (): boolean => this.tasks?.some(({ id }) => id === task) === true;
    const fetched = isKnown() ? undefined : await call("tasks", {});
    // What the daemon has told meanwhile may be newer, and it would not tell it again.
    if (!isKnown()) this.tasks = fetched;
    this.go("task", task);
  }

  prefer(change: Partial<Preferences>): void {
    Object.assign(this.preferences, change);
    call("preferences/set", this.preferences).catch(() => {});
  }

  /** The one that the user last chose, or else the first that can start. */
  get usualAgent(): string {
    const usable =
      this.agents.value?.filter(({ readiness }) => readiness.state === "startable") ?? [];
    const signedIn = usable.find(
      ({ readiness }) => "is_signed_out" in readiness && !readiness.is_signed_out,
    );
    return (
      (usable.find(({ name }) => name === this.preferences.agent) ?? signedIn ?? usable[0])?.name ??
      "claude-code"
    );
  }
}

export const app = new App();
