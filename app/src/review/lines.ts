import type { HunkLines } from "../api/types";
import { highlightLines } from "../ui/highlight";

export type Line = {
  sign: string;
  text: string;
  html: string;
  old?: number;
  new?: number;
  /** The part that differs from the line on the other side. */
  changed?: [number, number];
};

/** A hunk's lines, with their numbers and colours. */
export function linesOf({ start, lines }: HunkLines, language: string): Line[] {
  const side = (sign: string): Iterator<string, undefined> =>
    highlightLines(
      lines.filter(([own]) => own === sign || own === " ").map(([, text]) => text),
      language,
    ).values();
  const [before, after] = [side("-"), side("+")];
  const next = { old: start[0], new: start[1] };
  const all = lines.map(([sign, text]) => {
    const line: Line = { sign, text, html: "" };
    if (sign === "-" || sign === " ")
      [line.old, line.html] = [next.old++, before.next().value ?? ""];
    if (sign === "+" || sign === " ")
      [line.new, line.html] = [next.new++, after.next().value ?? ""];
    return line;
  });
  for (const [old, current] of sideBySide(all))
    if (old?.sign === "-" && current?.sign === "+") markChange(old, current);
  return all;
}

/** Leaves out the words that both start and end with, if those are most of the shorter line. */
function markChange(old: Line, current: Line): void {
  const [one = [], other = []] = [old, current].map(
    ({ text }) => text.slice(0, 2000).match(/[\p{L}\p{N}_]+|./gsu) ?? [],
  );
  const shared = (a: string[], b: string[]): string[] =>
    a.slice(
      0,
      [...a, undefined].findIndex((word, at) => word === undefined || word !== b[at]),
    );
  const start = shared(one, other);
  const end = shared(one.slice(start.length).toReversed(), other.slice(start.length).toReversed());
  const [before, after] = [start.join("").length, end.join("").length];
  if (
    Math.max(old.text.length, current.text.length) > 2000 ||
    before + after < 0.4 * Math.min(old.text.length, current.text.length)
  )
    return;
  for (const line of [old, current]) line.changed = [before, line.text.length - after];
}

/** Tints a line's changed part, whatever spans its colours have cut it into. */
export function tint(element: HTMLElement, { sign, changed }: Line): (() => void) | undefined {
  if (!changed || !("highlights" in CSS)) return undefined;
  const [range, texts, name] = [
    new Range(),
    document.createTreeWalker(element, NodeFilter.SHOW_TEXT),
    sign === "+" ? "added" : "removed",
  ];
  for (let at = 0, text; (text = texts.nextNode() as Text | null); at += text.length) {
    if (changed[0] >= at && changed[0] <= at + text.length) range.setStart(text, changed[0] - at);
    if (changed[1] >= at && changed[1] <= at + text.length) range.setEnd(text, changed[1] - at);
  }
  const marks = CSS.highlights.get(name) ?? new Highlight();
  CSS.highlights.set(name, marks.add(range));
  return () => marks.delete(range);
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
