//! The files and variables that settings come from.

use std::path::{Path, PathBuf};

use kule_policy::HostName;
use serde_json::Value;

/// A relative path would be in the workspace.
pub(super) fn read(path: &Path) -> String {
    let bytes = Some(path)
        .filter(|path| path.is_absolute())
        .and_then(|path| std::fs::read(path).ok())
        .unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

pub(super) fn read_yaml(path: &Path) -> Value {
    serde_saphyr::from_str(&read(path)).unwrap_or_default()
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The path in a variable, or else the usual one.
pub(super) fn path_in(name: &str, usual: PathBuf) -> PathBuf {
    variable(name).map_or(usual, PathBuf::from)
}

pub(super) fn config_folder(home: &Path) -> PathBuf {
    path_in("XDG_CONFIG_HOME", home.join(".config"))
}

/// A `${NAME}`, `${NAME?}`, `${NAME-fallback}` or `${NAME:-fallback}`.
pub(super) struct Reference<'a> {
    pub name: &'a str,
    fallback: &'a str,
    /// The text up to the next one.
    pub after: &'a str,
}

pub(super) fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    text.split("${").skip(1).map(|piece| {
        let (inside, after) = piece.split_once('}').unwrap_or(("", piece));
        let (name, fallback) = inside.split_once('-').unwrap_or((inside, ""));
        Reference { name: name.trim_end_matches(['?', ':']), fallback, after }
    })
}

/// With each reference filled in.
pub(super) fn expanded(text: &str) -> String {
    let start = text.split("${").next().unwrap_or_default().to_owned();
    references(text).fold(start, |done, Reference { name, fallback, after }| {
        done + variable(name).as_deref().unwrap_or(fallback) + after
    })
}

pub(super) fn netrc_login(home: &Path, host: &HostName) -> Option<(String, String)> {
    let text = read(&path_in("NETRC", home.join(".netrc")));
    let words: Vec<&str> = text.split_whitespace().map(|word| word.trim_matches('"')).collect();
    let entry = words
        .split(|word| matches!(*word, "machine" | "default"))
        .find(|entry| entry.first() == Some(&host.as_str()))?;
    let field = |name| Some(entry[1..].chunks(2).find(|pair| pair[0] == name)?.get(1)?.to_string());
    Some((field("login").unwrap_or_default(), field("password")?))
}
