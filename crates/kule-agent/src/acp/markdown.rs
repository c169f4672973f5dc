//! An agent's text, rewritten so that an editor finds no HTML and no picture in it. An editor would
//! fetch what those name, and the address would carry data past the proxy.
//!
//! Renderers disagree on where code starts, so nothing here rests on a guess at that. A code span stays
//! one only if it would be harmless as prose, and a code block goes out whole, in a fence of Kule's own.

/// Markdown that comes in pieces. What goes out is safe wherever an editor cuts or joins the pieces.
#[derive(Default)]
pub struct Stream {
    /// What cannot be judged until more has come.
    held: String,
    /// The last two characters that went out.
    sent: String,
    block: Option<Block>,
    /// How much indentation, and how many markers of lists and quotes, the line starts with.
    margin: usize,
    is_past_margin: bool,
}

struct Block {
    fence: String,
    margin: usize,
    language: String,
    code: String,
}

const MAX_HELD: usize = 256 << 10;
const MAX_SPAN: usize = 2000;

/// Editors only colour these. Others, such as `mermaid`, they may draw, with pictures.
const LANGUAGES: &str = "bash c c++ clojure cmake console cpp cs csharp css dart diff dockerfile elixir \
    erlang go graphql haskell hcl html ini java javascript js json jsonc jsx julia kotlin lua make \
    makefile nix objc ocaml perl php powershell proto py python r rb rs ruby rust scala scss sh shell \
    sql svelte swift text toml ts tsx typescript vue xml yaml yml zig zsh";

impl Stream {
    /// Returns what can be shown now.
    pub fn push(&mut self, piece: &str) -> String {
        self.held.extend(printable(piece));
        let out = self.release(false);
        let waiting = self.held.len() + self.block.as_ref().map_or(0, |block| block.code.len());
        if waiting > MAX_HELD { out + &self.end() } else { out }
    }

    /// Returns all that was held back. The next piece starts a new text.
    pub fn end(&mut self) -> String {
        let mut out = self.release(true);
        // An editor may join it to a later text, across a thought or a tool call.
        out.extend(self.sent.ends_with(['!', ']', '~']).then_some(' '));
        *self = Self::default();
        out
    }

    fn release(&mut self, is_last: bool) -> String {
        let (held, mut out) = (std::mem::take(&mut self.held), std::mem::take(&mut self.sent));
        let (start, mut rest) = (out.len(), held.as_str());
        while let Some(taken) = self.take(rest, is_last, &mut out) {
            rest = &rest[taken..];
        }
        if let Some(open) = self.block.take_if(|_| is_last).filter(|open| !open.code.is_empty()) {
            out += &block(&open.language, &open.code);
        }
        self.held = rest.into();
        self.sent = out[out.floor_char_boundary(out.len().saturating_sub(2))..].into();
        out.split_off(start)
    }

    /// Rewrites the start of `rest`, and says how long that was. `None` if it must wait for more.
    fn take(&mut self, rest: &str, is_last: bool, out: &mut String) -> Option<usize> {
        let first = rest.chars().next()?;
        let line = || rest.find('\n').map(|end| &rest[..=end]).or(is_last.then_some(rest));
        if let Some(open) = &mut self.block {
            let line = line()?;
            if open.is_closed_by(line) {
                *out += &block(&open.language, &open.code);
                self.block = None;
            }
            return Some(line.len());
        }
        let mut fences = ["```", "~~~"].into_iter().filter(|_| !self.is_past_margin);
        if let Some(fence) = fences.find(|fence| fence.starts_with(first)) {
            if rest.starts_with(fence) {
                let line = line()?;
                self.block = Block::opened_by(line, first, self.margin);
                if self.block.is_some() {
                    self.margin = 0;
                    return Some(line.len());
                }
            } else if fence.starts_with(rest) && !is_last {
                return None;
            }
        }
        let taken =
            if first == '`' { span(rest, is_last, out) } else { prose(rest, is_last, out) }?;
        (self.margin, self.is_past_margin) = match first {
            '\n' => (0, false),
            _ => (self.margin + 1, self.is_past_margin || !" \t>-*+.)0123456789".contains(first)),
        };
        Some(taken)
    }
}

/// Markdown that is all there.
pub fn whole(text: &str) -> String {
    let mut stream = Stream::default();
    (stream.push(text) + &stream.end()).trim_matches('\n').into()
}

/// A text in which nothing is markup, whatever came before it.
pub fn block(language: &str, code: &str) -> String {
    let code: String = printable(code.trim_end()).collect();
    let longest = code.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let language = LANGUAGES.split(' ').find(|known| known.eq_ignore_ascii_case(language));
    let text = format!("{fence}{}\n{code}\n{fence}", language.unwrap_or_default());
    // Such a line would end front matter, even in a fence. A renderer takes the indentation off again.
    if code.lines().any(|line| ["---", "+++", "..."].contains(&line.trim_end())) {
        format!("\n\n {}\n\n", text.replace('\n', "\n "))
    } else {
        format!("\n\n{text}\n\n")
    }
}

/// A title or a name, which an editor may render or not. So a space breaks its markup, and no escape.
pub fn label(text: &str) -> String {
    let text: String = printable(text).collect();
    let (mut out, mut is_code) = (String::new(), false);
    for (at, letter) in text.char_indices() {
        let is_markup = match letter {
            '[' => out.ends_with('!'),
            '`' => out.ends_with("``"),
            '~' => out.ends_with("~~"),
            _ => out.ends_with('<') && starts_tag(letter) && !(is_code && is_bare_tag(&text[at..])),
        };
        out.extend(is_markup.then_some(' ').into_iter().chain([letter]));
        is_code ^= letter == '`';
    }
    out
}

impl Block {
    fn opened_by(line: &str, mark: char, margin: usize) -> Option<Self> {
        let info = line.trim_start_matches(mark);
        let language = info.trim().split([' ', ',', ':']).next().unwrap_or_default();
        (!info.contains('`')).then(|| Self {
            fence: line[..line.len() - info.len()].into(),
            margin,
            language: language.into(),
            code: String::new(),
        })
    }

    /// Any other line becomes part of it.
    fn is_closed_by(&mut self, line: &str) -> bool {
        let margin = line.bytes().take(self.margin).take_while(|byte| b" \t>".contains(byte));
        let line = &line[margin.count()..];
        let is_end = !line.starts_with("    ")
            && line
                .trim()
                .strip_prefix(&self.fence)
                .is_some_and(|more| more.chars().all(|mark| self.fence.starts_with(mark)));
        self.code.extend((!is_end).then_some(line));
        is_end
    }
}

fn prose(rest: &str, is_last: bool, out: &mut String) -> Option<usize> {
    let (first, next) = (rest.chars().next()?, rest.chars().nth(1));
    let is_markup = match (first, next) {
        ('\\', None) if !is_last => return None,
        ('\\', Some(next)) if next.is_ascii_punctuation() => {
            escape(next, out);
            return Some(2);
        }
        ('\\', next) => next.is_none(),
        ('<', next) => !matches!(next, Some(' ' | '=')),
        ('[', _) => out.ends_with('!'),
        // With no definitions of links, the `![…]` in `vec![1]` can be no picture.
        (':', _) => out.ends_with(']'),
        // A fence or a formula that Kule did not open could take in the start of its next block.
        ('~', _) => out.ends_with("~~"),
        ('$', _) => true,
        _ => false,
    };
    if is_markup {
        escape(first, out)
    } else {
        out.push(first)
    }
    Some(first.len_utf8())
}

/// Takes a code span, or else the backticks that start none on this line.
fn span(rest: &str, is_last: bool, out: &mut String) -> Option<usize> {
    let ticks = |text: &str| text.len() - text.trim_start_matches('`').len();
    let near = &rest[..rest.floor_char_boundary(MAX_SPAN)];
    let (line, opening) = (near.split('\n').next()?, ticks(rest));
    let runs = line.match_indices('`').filter(|(at, _)| *at > 0 && !line[..*at].ends_with('`'));
    let end =
        runs.map(|(at, _)| at).find(|at| ticks(&rest[*at..]) == opening).map(|at| at + opening);
    if end.unwrap_or(line.len()) == rest.len() && !is_last {
        return None;
    }
    let text = &rest[..end.unwrap_or(opening)];
    if end.is_some() && opening < 3 && is_harmless(text) {
        *out += text;
    } else {
        text.chars().for_each(|letter| escape(letter, out));
    }
    Some(text.len())
}

/// Whether a code span could fetch nothing, even if a renderer took it for prose.
fn is_harmless(span: &str) -> bool {
    let after = |start: &'static str| {
        span.match_indices(start).map(move |(at, _)| &span[at + start.len()..])
    };
    let is_macro = |rest: &str| {
        let is_plain =
            |letter: char| letter.is_alphanumeric() || " ,;._-+*&=()\"'".contains(letter);
        let rest = rest.trim_start_matches(is_plain).strip_prefix(']');
        rest.is_some_and(|rest| !rest.trim_start().starts_with(['(', '[']))
    };
    after("<").all(|rest| !rest.starts_with(starts_tag) || is_bare_tag(rest))
        && after("![").all(is_macro)
        && !span.contains("]:")
}

fn starts_tag(after_bracket: char) -> bool {
    after_bracket.is_ascii_alphabetic() || "/!?".contains(after_bracket)
}

/// Like the `T>` of `Vec<T>`. With no attribute's value, only a script or a style can name an address.
fn is_bare_tag(after_bracket: &str) -> bool {
    let name = after_bracket.split(|letter: char| !letter.is_ascii_alphabetic()).next();
    let is_active =
        |name: &str| ["script", "style"].iter().any(|own| own.eq_ignore_ascii_case(name));
    let end = after_bracket.chars().take(MAX_SPAN).find(|letter| ">=".contains(*letter));
    end == Some('>') && !after_bracket.starts_with(['!', '?']) && !name.is_some_and(is_active)
}

fn escape(letter: char, out: &mut String) {
    match letter {
        '<' => *out += "&lt;",
        _ if letter.is_ascii_punctuation() => out.extend(['\\', letter]),
        _ => out.push(letter),
    }
}

/// Without what one renderer drops, or takes for the end of a line, and another does not.
fn printable(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|letter| {
        matches!(letter, '\n' | '\t')
            || !(letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Also with the text in pieces of one character.
    #[track_caller]
    fn check(text: &str, shown: &str) {
        assert_eq!(whole(text), shown);
        let mut stream = Stream::default();
        let pieces: String = text.split_inclusive(|_| true).map(|one| stream.push(one)).collect();
        assert_eq!((pieces + &stream.end()).trim_matches('\n'), shown);
    }

    #[test]
    fn ordinary_markdown_stays_as_it_is() {
        for text in [
            "# É\n- **a** ~~b~~ [`c`](https://example.test/)!\n\n| a \\| b |\n|---|",
            "`Vec<T>`, ``a ` b``, `Map<K, Vec<u8>>`, `vec![1, 2]`, `a < b` and `$HOME\\`",
            "```html\n<img src=\"a.png\"> ![a](b)\n```",
        ] {
            check(text, text);
        }
    }

    #[test]
    fn markup_becomes_text() {
        check("<p style=a> <!-- \\<b>", "&lt;p style=a> &lt;!-- &lt;b>");
        check("Done!", "Done! ");
        check("![a](b) !\r[a]\n\n[a]: b", "!\\[a](b) !\\[a]\n\n[a]\\: b");
        check("`open <a\nb` $$ a~~~ \\", "\\`open &lt;a\nb\\` \\$\\$ a~~\\~ \\\\");
    }

    #[test]
    fn a_span_that_a_renderer_could_misread_becomes_text() {
        check("| `a|<img src=b>` |", "| \\`a\\|&lt;img src\\=b\\>\\` |");
        check("`<Style>` `<a` `![a](b)`", "\\`&lt;Style\\>\\` \\`&lt;a\\` \\`\\!\\[a\\]\\(b\\)\\`");
    }

    #[test]
    fn a_block_leaves_its_list_and_cannot_be_ended_early() {
        check(
            "1. ~~~sh\n   a <b\n    ```\n   ~~~~\n<c",
            "1. \n\n````sh\na <b\n ```\n````\n\n&lt;c",
        );
        check("```mermaid\na\n    ```\nb", "````\na\n    ```\nb\n````");
        check("+++\n```\n+++\n<a>\n```", "+++\n\n\n ```\n +++\n <a>\n ```");
    }

    #[test]
    fn a_label_is_broken_only_where_it_is_markup() {
        assert_eq!(label("cat `Vec<T>` < $A 2>&1"), "cat `Vec<T>` < $A 2>&1");
        assert_eq!(label("<b> `<a b=c>` ![a]\n```"), "< b> `< a b=c>` ! [a]\n`` `");
    }
}
