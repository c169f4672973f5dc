import hljs from "highlight.js/lib/common";

/** Longer text is left plain, since some grammars are slow on it. */
const MOST = 60_000;

function escapeHtml(text: string): string {
  return text.replace(/[&<>"]/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

/** HTML in which all of `text` is escaped. `language` may be a file's ending. */
export function highlight(text: string, language: string): string {
  const known = text.length <= MOST && hljs.getLanguage(language);
  return known ? hljs.highlight(text, { language, ignoreIllegals: true }).value : escapeHtml(text);
}

/** The same for each line, with the spans that cross lines closed and opened again. */
export function highlightLines(lines: string[], language: string): string[] {
  const open: string[] = [];
  return highlight(lines.join("\n"), language)
    .split("\n")
    .map((line) => {
      const before = open.join("");
      for (const [tag] of line.matchAll(/<\/?span[^>]*>/g)) {
        if (tag === "</span>") open.pop();
        else open.push(tag);
      }
      return before + line + "</span>".repeat(open.length);
    });
}
