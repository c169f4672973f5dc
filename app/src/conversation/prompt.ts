import { call } from "../api/client";
import { app } from "../state/app.svelte";

/** Queues a prompt, with the user's choice on follow-ups. Returns the id of its task. */
export function sendPrompt(task: string, agent: string, text: string): Promise<string> {
  const follows_up = app.preferences.follows_up ?? true;
  return call("conversation/send", { task, agent, text, follows_up });
}
