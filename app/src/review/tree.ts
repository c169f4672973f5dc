import type { EffectRow } from "../api/types";

export type Row = {
  key: string;
  label: string;
  depth: number;
  /** One for an effect, and all that it holds for a folder. */
  numbers: number[];
  isFolder: boolean;
};

type Folder = { folders: Map<string, Folder>; files: [string, number][]; numbers: number[] };

/** Folders first. One that holds only another shares its row. */
export function treeOf(
  effects: EffectRow[],
  isShown: (effect: EffectRow) => boolean,
  closed: ReadonlySet<string>,
): Row[] {
  const empty = (): Folder => ({ folders: new Map(), files: [], numbers: [] });
  const top = empty();
  effects.forEach((effect, number) => {
    if (!isShown(effect)) return;
    const names = effect.is_git
      ? [".git", effect.name.replace(/^git /, "")]
      : effect.name.split("/");
    let folder = top;
    for (const name of names.slice(0, -1)) {
      const inner = folder.folders.get(name) ?? empty();
      folder.folders.set(name, inner);
      inner.numbers.push(number);
      folder = inner;
    }
    folder.files.push([names.at(-1) ?? "", number]);
  });

  const rows: Row[] = [];
  const add = (folder: Folder, above: string, depth: number): void => {
    for (let [label, inner] of folder.folders) {
      for (
        let only;
        !inner.files.length && inner.folders.size === 1 && (only = [...inner.folders][0]);
      ) {
        [label, inner] = [`${label}/${only[0]}`, only[1]];
      }
      const key = `${above}${label}/`;
      rows.push({ key, label, depth, numbers: inner.numbers, isFolder: true });
      if (!closed.has(key)) add(inner, key, depth + 1);
    }
    for (const [label, number] of folder.files)
      rows.push({ key: String(number), label, depth, numbers: [number], isFolder: false });
  };
  add(top, "", 0);
  return rows;
}
