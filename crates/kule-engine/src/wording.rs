//! Numbers, lists and paths, as every message writes them.

use std::fmt::Display;
use std::path::Path;

use kule_tree::escape;

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c and 4 more`
pub fn few(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(5).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// `512 B`, `1.50 MiB`.
pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    format!("{:.2} {unit}", bytes as f64 / 1024f64.powi(power as i32)).replace(".00 ", " ")
}

/// A path as JSON holds it: itself if it is UTF-8, and otherwise with its other bytes spelled out.
pub fn path_text(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    path.to_str().map_or_else(|| shown(path), str::to_owned)
}

/// A word as a shell would need it.
pub fn quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_./=:,+@%".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A path that is safe to print.
pub fn shown(path: &Path) -> String {
    escape(path.as_os_str().as_encoded_bytes())
}
