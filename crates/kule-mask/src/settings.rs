//! The settings files of a user's home. A secret can stand anywhere on a line there, in any syntax.

use std::ops::Range;

use bstr::ByteSlice;

use crate::slots::{NO_KEY, Slot, bom_length, line_end};
use crate::{Format, has_placeholder, is_npm_login, secret};

/// In order, with no overlap.
pub(crate) fn find(format: Format, text: &[u8]) -> Vec<Slot> {
    let (mut slots, mut at) = (Vec::new(), bom_length(text));
    while at < text.len() {
        let slot = address(text, at)
            .or_else(|| identifier(text, at))
            .or_else(|| password_flag(text, at))
            .or_else(|| secret_value(format, text, at))
            .or_else(|| {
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

/// JSON's `"accountUuid": "…"` looks random, and is no secret. The slot is empty, and spans it.
fn identifier(text: &[u8], start: usize) -> Option<Slot> {
    let name = &text[start..run_end(text, start, is_name)];
    ["Uuid", "uuid", "Id", "ID"].iter().any(|end| name.ends_with(end.as_bytes())).then_some(())?;
    let rest =
        text[start + name.len()..].strip_prefix(b"\":")?.trim_ascii_start().strip_prefix(b"\"")?;
    let end =
        run_end(text, text.len() - rest.len(), |byte| byte.is_ascii_hexdigit() || byte == b'-');
    text[end..].starts_with(b"\"").then(|| slot(NO_KEY, end..end, start..end))
}

/// A password that a well-known program takes after a short flag.
fn password_flag(text: &[u8], start: usize) -> Option<Slot> {
    const FLAGS: [(&str, &str); 7] = [
        ("mysql", "-p"),
        ("mariadb", "-p"),
        ("sshpass", "-p "),
        ("docker login", "-p "),
        ("redis-cli", "-a "),
        ("curl", "-u "),
        ("curl", "--user "),
    ];
    (text[start] == b'-' && text[..start].ends_with(b" ")).then_some(())?;
    let before = line_before(text, start);
    let (_, flag) = FLAGS.iter().find(|(program, flag)| {
        text[start..].starts_with(flag.as_bytes()) && before.contains_str(program)
    })?;
    let (value, quoted) = value(text, start + flag.len(), true, open_quote(before));
    Some(slot("password", value, quoted))
}

pub(crate) fn line_before(text: &[u8], at: usize) -> &[u8] {
    &text[text[..at].rfind_byteset(b"\r\n").map_or(0, |end| end + 1)..at]
}

/// Within an alias, say, a value ends with the string that it is in.
fn open_quote(before: &[u8]) -> Option<u8> {
    (*b"\"'").into_iter().find(|quote| before.iter().filter(|&byte| byte == quote).count() % 2 == 1)
}

/// The value after a name that says it is secret: `NAME=value`, `NAME: value`, `<NAME>value<`,
/// `--NAME value` or `set NAME value` in fish and tmux.
fn secret_value(format: Format, text: &[u8], start: usize) -> Option<Slot> {
    // Vim sets a variable of the environment so.
    let start = start + usize::from(text[start] == b'$' && text[..start].ends_with(b"let "));
    let name_end = run_end(text, start, is_name);
    let name = text[start..name_end].to_str().ok().filter(|name| !name.is_empty())?;
    let is_element = text[..start].ends_with(b"<") && text[name_end..].starts_with(b">");
    let key = name.trim_start_matches('-');
    // Maven keeps a header's value in an element of that name.
    (secret::is_secret_name(key) || (is_element && key == "value")).then_some(())?;
    if is_element {
        let end = text[name_end..]
            .find(format!("</{name}>"))
            .map_or_else(|| line_end(text, name_end), |length| name_end + length);
        let value = name_end + 1..end;
        return (!text[value.clone()].trim_ascii().is_empty())
            .then(|| slot(key, value.clone(), value));
    }
    let (before, is_quoted) = (line_before(text, start), b"\"'".contains(text.get(name_end)?));
    let sign = run_end(text, name_end + usize::from(is_quoted), is_blank);
    let is_set = ["set ", "setenv ", "set-environment "]
        .iter()
        .any(|word| before.trim_ascii_start().starts_with_str(word));
    let (start, is_word) = match text[sign..] {
        [b':', b'-' | b'=', ..] if before.ends_with(b"${") => (sign + 2, true),
        // Java's options share a line.
        [b'=', ..] => (sign + 1, format == Format::Shell || name.starts_with("-D")),
        [b':', b' ' | b'"', ..] => (sign + 1, false),
        [b':', ..] if before.is_empty() && format == Format::Settings => (sign + 1, false),
        _ if sign > name_end && (is_set || name.starts_with("--")) => (sign, true),
        _ => return None,
    };
    // A shell's `NAME= command` sets nothing.
    let start = if is_word { start } else { run_end(text, start, is_blank) };
    let (value, quoted) = value(text, start, is_word, open_quote(line_before(text, sign)));
    // A list, a table, a pattern, a command or one of JSON's numbers is no secret itself, though what it holds may be.
    let is_syntax = value == quoted
        && (is_quoted || text.get(start).is_some_and(|first| b"[{(*".contains(first)));
    (!is_syntax).then(|| slot(key, value, quoted))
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
    let ends =
        |byte: u8| open == Some(byte) || (is_word && (is_blank(byte) || b";)|&`}".contains(&byte)));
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
    let (bom, text) = text.split_at(bom_length(text));
    let lines: Vec<&[u8]> = text.lines_with_terminator().collect();
    let mut switched = bom.to_vec();
    for table in lines.chunk_by(|_, next| !next.starts_with(b"[")) {
        // One of TOML's list of tables, such as uv's indexes, is a mistake without its address.
        let is_void = table[0].starts_with(b"[[")
            && table
                .iter()
                .any(|line| line.trim_ascii().starts_with(b"url") && is_in_the_way(format, line));
        for line in table {
            if is_in_the_way(format, line) || (is_void && !line.trim_ascii().is_empty()) {
                switched.extend(off_mark(format).bytes());
            }
            switched.extend(*line);
        }
    }
    switched
}

/// npm drops comments when it saves its settings, and with them the lines that are switched off. In a file without
/// sections, they are as good at the end.
pub(crate) fn keep_switched_off(format: Format, before: &[u8], after: &[u8]) -> Vec<u8> {
    let is_flat = before.lines().all(|line| !matches!(line.first(), Some(b'[' | b' ' | b'\t')));
    let is_rewritten = matches!(format, Format::Settings | Format::Npmrc)
        && is_flat
        && !after.contains_str(off_mark(format));
    let lost = before[bom_length(before)..]
        .lines_with_terminator()
        .filter(|line| is_rewritten && line.starts_with(off_mark(format).as_bytes()));
    let lost = lost.collect::<Vec<_>>().concat();
    let gap: &[u8] =
        if lost.is_empty() || after.is_empty() || after.ends_with(b"\n") { b"" } else { b"\n" };
    [after, gap, &lost].concat()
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
    if format == Format::Npmrc {
        return is_npm_login(key) && has_placeholder(rest);
    }
    // A line with other settings on it stays on.
    (has_placeholder(rest)
        && rest.trim_start_with(|sign| "=: ".contains(sign)).fields().count() == 1)
        || (format != Format::Shell && KEYS.contains(&key))
        || (key != "goproxy" && key != "gonoproxy" && ENDINGS.iter().any(|end| key.ends_with(end)))
        || (key == "insteadof" && rest.contains_str("http"))
        || (exported.is_some() && rest.contains_str("$(") && secret::is_secret_name(key))
}
