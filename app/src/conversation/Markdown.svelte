<script lang="ts" module>
  import MarkdownIt from "markdown-it";

  import { highlight } from "../ui/highlight";

  // An agent's HTML stays text, and its pictures are never fetched.
  const parser = new MarkdownIt({ html: false, breaks: true, highlight }).disable("image");
  parser.validateLink = (url) => /^https?:\/\//i.test(url);
  parser.renderer.rules.link_open = (tokens, at, options, _, renderer) => {
    const link = tokens[at];
    link?.attrSet("target", "_blank");
    link?.attrSet("rel", "noreferrer");
    link?.attrSet("title", String(link.attrGet("href")));
    return renderer.renderToken(tokens, at, options);
  };

  /** Each new piece renders the whole text again, so a longer one stays plain. */
  const MOST = 100_000;
</script>

<script lang="ts">
  import { visible } from "../state/words";

  let { text }: { text: string } = $props();
</script>

<div>
  {#if text.length > MOST}<pre>{text.length > 5 * MOST ? "…" : ""}{visible(
        text.slice(-5 * MOST),
      )}</pre>{:else}{@html parser.render(visible(text))}{/if}
</div>

<style>
  div {
    line-height: 1.6;
    overflow-wrap: anywhere;
  }
  div :global {
    > * + * {
      margin-top: 8px;
    }
    h1,
    h2 {
      font-size: 15px;
    }
    ul,
    ol {
      padding-left: 22px;
    }
    pre {
      padding: 10px 12px;
      border: 1px solid var(--line);
      border-radius: 8px;
      background: var(--panel);
    }
    :not(pre) > code {
      padding: 1px 4px;
      border-radius: 4px;
      background: var(--hover);
    }
    blockquote {
      margin-inline: 0;
      padding-left: 12px;
      border-left: 3px solid var(--line);
      color: var(--faint);
    }
    table {
      border-collapse: collapse;
    }
    th,
    td {
      padding: 4px 10px;
      border: 1px solid var(--line);
    }
  }
</style>
