//! Where the values are in a file. People disagree on the syntax, so each doubt is settled for the longer value.

use std::ops::Range;

use bstr::ByteSlice;

use crate::Format;

/// The value of a key, or a word anywhere else.
pub(crate) struct Slot {
    pub key: String,
    pub value: Range<usize>,
    /// The same, with its quotes.
    pub quoted: Range<usize>,
    pub is_comment: bool,
}

/// The key of a word that is no value.
pub(crate) const NO_KEY: &str = "text";

/// How long the byte order mark is that `text` starts with.
pub(crate) fn bom_length(text: &[u8]) -> usize {
    const BOM: &[u8] = b"\xef\xbb\xbf";
    if text.starts_with(BOM) { BOM.len() } else { 0 }
}

/// In order, with no overlap.
pub(crate) fn find(format: Format, text: &[u8]) -> Vec<Slot> {
    if format.is_of_home() {
        return crate::settings::find(format, text);
    }
    let (mut slots, mut at) = (Vec::new(), bom_length(text));
    while at < text.len() {
        if let Some(slot) = assignment(format, text, at) {
            at = slot.quoted.end;
            slots.push(slot);
        }
        let end = line_end(text, at);
        slots.extend(words(text, at..end));
        at = end + 1;
    }
    slots
}

/// `KEY=value`, also after `export` or `#`, and with `:` for `=`.
fn assignment(format: Format, text: &[u8], start: usize) -> Option<Slot> {
    let end = line_end(text, start);
    let skip = |at: usize, is_skipped: &dyn Fn(u8) -> bool| {
        at + text[at..end].iter().take_while(|&&byte| is_skipped(byte)).count()
    };
    let is_blank = |byte: u8| byte == b' ' || byte == b'\t';
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);

    let mut at = skip(start, &|byte| is_blank(byte) || b"#;\"'".contains(&byte));
    let is_comment = text[start..at].contains(&b'#') || text[start..at].contains(&b';');
    for word in ["export ", "export\t", "set ", "declare -x "] {
        at = if text[at..end].starts_with(word.as_bytes()) {
            skip(at + word.len(), &is_blank)
        } else {
            at
        };
    }
    if format == Format::Npmrc {
        // A registry or a scope comes before the key.
        let name = &text[at..skip(at, &|byte| byte != b'=')];
        at += name.rfind_byte(b':').map_or(0, |colon| colon + 1);
    }
    let key = &text[at..skip(at, &is_name)];
    at = skip(at + key.len(), &|byte| is_blank(byte) || b"\"'".contains(&byte));
    let is_colon = format != Format::GitConfig && matches!(text[at..end], [b':', b' ' | b'"', ..]);
    if key.is_empty() || !(is_colon || text[at..end].starts_with(b"=")) {
        return None;
    }
    let start = skip(at + 1, &is_blank);
    // A comment ends with its line, whatever quotes it opens.
    let (value, quoted) = value(if is_comment { &text[..end] } else { text }, start, end);
    Some(Slot { key: key.to_str_lossy().into(), value, quoted, is_comment })
}

/// The value that starts on the line that ends at `end`, without its quotes and with them.
fn value(text: &[u8], start: usize, end: usize) -> (Range<usize>, Range<usize>) {
    let quote = ["\"\"\"", "'''", "\"", "'", "`"]
        .into_iter()
        .find(|quote| text[start..].starts_with(quote.as_bytes()));
    if let Some(quote) = quote
        && let Some(close) = closing(text, start + quote.len(), quote.as_bytes())
    {
        return (start + quote.len()..close, start..close + quote.len());
    }
    let mut end = end;
    if text[start..].starts_with(b"-----BEGIN")
        && let Some(last) = text[start..].find("-----END")
    {
        end = line_end(text, start + last);
    }
    while end + 1 < text.len() && text[start..end].trim_ascii_end().ends_with(b"\\") {
        end = line_end(text, end + 1 + usize::from(text[end..].starts_with(b"\r\n")));
    }
    let is_comment = |at: &usize| text[*at] == b'#' && text[at - 1].is_ascii_whitespace();
    let end = (start..end).find(is_comment).unwrap_or(end);
    let value = start..start + text[start..end].trim_ascii_end().len();
    (value.clone(), value)
}

/// The first quote after which the value can end.
fn closing(text: &[u8], start: usize, quote: &[u8]) -> Option<usize> {
    let can_end = |at: usize| {
        matches!(
            text[at + quote.len()..line_end(text, at)].trim_ascii(),
            [] | [b'#', ..] | [b',' | b';']
        )
    };
    let is_escaped = |at: usize| {
        quote == b"\""
            && text[start..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
    };
    // A quote that opens a later value shows that this one was never closed.
    let opens_another =
        |at: usize| at > line_end(text, start) && text[at - 1] == b'=' && !can_end(at);
    let quotes =
        text[start..].find_iter(quote).map(|at| start + at).take_while(|&at| !opens_another(at));
    quotes.take(1000).find(|&at| !is_escaped(at) && can_end(at))
}

fn words(text: &[u8], line: Range<usize>) -> impl Iterator<Item = Slot> {
    let is_gap = |byte: &u8| byte.is_ascii_whitespace() || b"\"'`,;()[]{}<>".contains(byte);
    let mut at = line.start;
    text[line].split(is_gap).filter_map(move |word| {
        let value = at..at + word.len();
        at = value.end + 1;
        (!word.is_empty()).then(|| Slot {
            key: NO_KEY.into(),
            quoted: value.clone(),
            value,
            is_comment: true,
        })
    })
}

pub(crate) fn line_end(text: &[u8], from: usize) -> usize {
    text[from..].find_byteset(b"\r\n").map_or(text.len(), |length| from + length)
}
