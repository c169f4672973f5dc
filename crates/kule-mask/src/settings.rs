//! The settings files of a user's home. A secret can stand anywhere on a line there, in any syntax.

use std::ops::Range;

use bstr::ByteSlice;

use crate::slots::{NO_KEY, Slot, line_end};
use crate::{Format, has_placeholder, secret};

/// In order, with no overlap.
pub(crate) fn find(format: Format, text: &[u8]) -> Vec<Slot> {
    let (mut slots, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let slot = address(text, at).or_else(|| secret_value(format, text, at)).or_else(|| {
            let word = at..run_end(text, at, |byte| !is_gap(byte) && !b"=:".contains(&byte));
            (!word.is_empty()).then(|| slot(NO_KEY, word.clone(), word))
        });
        at = slot.as_ref().map_or(at + 1, |slot| slot.quoted.end.max(at + 1));
        slots.extend(slot);
    }
    slots
}

fn slot(key: &str, value: Range<usize>, quoted: Range<usize>) -> Slot {
    Slot { key: key.into(), value, quoted, is_comment: false }
}

fn is_gap(byte: u8) -> bool {
    byte.is_ascii_whitespace() || b"\"'`,;()[]{}<>".contains(&byte)
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

fn run_end(text: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    start + text[start..].iter().take_while(|&&byte| belongs(byte)).count()
}

fn address(text: &[u8], start: usize) -> Option<Slot> {
    let scheme = run_end(text, start, |byte| is_name(byte) || byte == b'+');
    let end =
        || run_end(text, start, |byte| !byte.is_ascii_whitespace() && !b"\"'<".contains(&byte));
    (scheme > start && text[scheme..].starts_with(b"://"))
        .then(|| slot(NO_KEY, start..end(), start..end()))
}

/// The value after a name that says it is secret: `NAME=value`, `NAME: value`, `<NAME>value<`,
/// `--NAME value` or fish's `set NAME value`.
fn secret_value(format: Format, text: &[u8], start: usize) -> Option<Slot> {
    let name_end = run_end(text, start, is_name);
    let name = text[start..name_end].to_str().ok().filter(|name| !name.is_empty())?;
    let is_element = text[..start].ends_with(b"<") && text[name_end..].starts_with(b">");
    let key = name.trim_start_matches('-');
    // Maven keeps a header's value in an element of that name.
    (secret::is_secret_name(key) || (is_element && key == "value")).then_some(())?;
    if is_element {
        let value = name_end + 1..run_end(text, name_end + 1, |byte| byte != b'<');
        let is_blank = text[value.clone()].trim_ascii().is_empty();
        return (!is_blank).then(|| slot(key, value.clone(), value));
    }
    let before = &text[text[..start].rfind_byteset(b"\r\n").map_or(0, |end| end + 1)..start];
    let sign =
        run_end(text, name_end + usize::from(b"\"'".contains(text.get(name_end)?)), is_blank);
    let is_set =
        [&b"set "[..], b"setenv "].iter().any(|word| before.trim_ascii_start().starts_with(word));
    let (start, is_word) = match text[sign..] {
        [b'=', ..] => (sign + 1, format == Format::Shell),
        [b':', b' ' | b'"', ..] => (sign + 1, false),
        _ if sign > name_end && (is_set || name.starts_with("--")) => (sign, true),
        _ => return None,
    };
    // A shell's `NAME= command` sets nothing.
    let start = if is_word { start } else { run_end(text, start, is_blank) };
    // Within an alias, say, the value ends with the string that it is in.
    let open = [b'"', b'\''].into_iter().find(|&quote| {
        let count = |text: &[u8]| text.iter().filter(|&&byte| byte == quote).count();
        (count(before) + count(&text[name_end..sign])) % 2 == 1
    });
    let (value, quoted) = value(text, start, is_word, open);
    Some(slot(key, value, quoted))
}

/// Without its quotes, and with them.
fn value(
    text: &[u8],
    start: usize,
    is_word: bool,
    open: Option<u8>,
) -> (Range<usize>, Range<usize>) {
    let quote = ["\"\"\"", "'''", "\"", "'"]
        .map(str::as_bytes)
        .into_iter()
        .find(|quote| text[start..].starts_with(quote) && open != Some(quote[0]));
    if let Some(quote) = quote {
        let inner = start + quote.len();
        let mut closings = text[inner..].find_iter(quote).map(|at| inner + at);
        if let Some(close) = closings.find(|&at| quote != b"\"" || text[at - 1] != b'\\') {
            return (inner..close, start..close + quote.len());
        }
    }
    let ends = |byte: u8| open == Some(byte) || (is_word && (is_blank(byte) || byte == b';'));
    let end = run_end(&text[..line_end(text, start)], start, |byte| !ends(byte));
    let value = start..start + text[start..end].trim_ascii_end().len();
    (value.clone(), value)
}

/// A shell needs a command where there was one.
fn off_mark(format: Format) -> &'static str {
    if format == Format::Shell { ": #kule-masked-off# " } else { "#kule-masked-off# " }
}

/// Comments out each line that would override how a task reaches the network: a masked login, a
/// proxy, a certificate file, a credential helper, or a rewrite of web addresses to ssh.
pub(crate) fn switch_off(format: Format, text: &[u8]) -> Vec<u8> {
    let mark = |line: &[u8]| if is_in_the_way(format, line) { off_mark(format) } else { "" };
    text.lines_with_terminator()
        .flat_map(|line| [mark(line).as_bytes(), line])
        .collect::<Vec<_>>()
        .concat()
}

pub(crate) fn switch_on(format: Format, text: &[u8]) -> Vec<u8> {
    text.replace(off_mark(format), "")
}

fn is_in_the_way(format: Format, line: &[u8]) -> bool {
    const KEYS: [&str; 9] = [
        "_auth",
        "_authtoken",
        "_password",
        "cafile",
        "cainfo",
        "cert",
        "credential-provider",
        "helper",
        "sslcainfo",
    ];
    const ENDINGS: [&str; 8] = [
        "proxy",
        "proxyhost",
        "_bundle",
        "_cainfo",
        "_ca_certs",
        "_cert",
        "_cert_dir",
        "_cert_file",
    ];
    let line = line.trim_ascii();
    let fish = || line.strip_prefix(b"set -")?.split_once_str(" ").map(|(_, rest)| rest);
    let exported = line.strip_prefix(b"export ").or_else(fish).filter(|_| format == Format::Shell);
    let setting = exported.unwrap_or(line);
    let end = setting.find_byteset(b"= \t").unwrap_or(setting.len());
    let (name, rest) = setting.split_at(end);
    let is_setting =
        exported.is_some() || name.ends_with(b":") || rest.trim_ascii().starts_with(b"=");
    let is_even = |quote: &u8| line.iter().filter(|&byte| byte == quote).count() % 2 == 0;
    let is_whole = b"\"'".iter().all(is_even)
        && line.last().is_some_and(|last| !b"\\[{(,".contains(last))
        && (format != Format::Shell || line.find_byteset(b";&|").is_none());
    if !is_setting
        || !is_whole
        || !name.first().is_some_and(|&first| is_name(first) || b"/@".contains(&first))
    {
        return false;
    }
    let name = name.to_str_lossy().to_ascii_lowercase();
    let key = name.trim_end_matches(':').rsplit([':', '.']).next().unwrap_or_default();
    has_placeholder(rest)
        || (format != Format::Shell && KEYS.contains(&key))
        || (key != "goproxy" && key != "gonoproxy" && ENDINGS.iter().any(|end| key.ends_with(end)))
        || (key == "insteadof" && rest.contains_str("http"))
        || (exported.is_some() && rest.contains_str("$(") && secret::is_secret_name(key))
}
