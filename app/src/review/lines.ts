import type { HunkLines } from "../api/types";
import { highlightLines } from "../ui/highlight";

export type Line = { sign: string; text: string; html: string; old?: number; new?: number };

/** A hunk's lines, with their numbers and colours. */
export function linesOf({ start, lines }: HunkLines, language: string): Line[] {
  const side = (sign: string): Iterator<string, undefined> =>
    highlightLines(
      lines.filter(([own]) => own === sign || own === " ").map(([, text]) => text),
      language,
    ).values();
  const [before, after] = [side("-"), side("+")];
  const next = { old: start[0], new: start[1] };
  return lines.map(([sign, text]) => {
    const line: Line = { sign, text, html: "" };
    if (sign === "-" || sign === " ")
      [line.old, line.html] = [next.old++, before.next().value ?? ""];
    if (sign === "+" || sign === " ")
      [line.new, line.html] = [next.new++, after.next().value ?? ""];
    return line;
  });
}

/** Puts each removed line beside the one that was added in its place. */
export function sideBySide(lines: Line[]): (Line | undefined)[][] {
  const rows: (Line | undefined)[][] = [];
  let [left, right, isOld] = [0, 0, false];
  for (const line of lines) {
    isOld = line.sign === "\\" ? isOld : line.sign === "-";
    if (line.sign === " ") left = right = rows.push([line, line]);
    else (rows[isOld ? left++ : right++] ??= [undefined, undefined])[isOld ? 0 : 1] = line;
  }
  return rows;
}
