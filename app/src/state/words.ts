import type { EffectRow, TaskRow, TaskState } from "../api/types";

type Tone = "green" | "amber" | "red" | "blue" | "grey";

export const STATES: Record<TaskState, [string, Tone]> = {
  needs_you: ["Needs you", "amber"],
  working: ["Working", "blue"],
  interrupted: ["Interrupted", "red"],
  failed: ["Failed", "red"],
  red: ["Checks fail", "red"],
  ready: ["Ready to review", "green"],
  idle: ["No changes", "grey"],
  damaged: ["Damaged", "red"],
};

export const VERDICTS: Record<EffectRow["verdict"], Tone> = {
  pass: "green",
  ask: "amber",
  deny: "red",
};

export function titleOf(task: TaskRow): string {
  return task.name ?? (task.title || `Task ${task.id}`);
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function few(items: string[]): string {
  return items.slice(0, 5).join(", ") + (items.length > 5 ? ` and ${items.length - 5} more` : "");
}

export function lastPart(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Spells out what would hide or reorder text, but for line ends and tabs. */
export function visible(text: string): string {
  return text.replace(/[^\P{C}\n\t\u200d]/gu, (letter) =>
    letter === "\r" ? "" : `\\u{${letter.codePointAt(0)?.toString(16)}}`,
  );
}
