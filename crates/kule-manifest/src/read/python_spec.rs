//! How Python writes a package's name and a requirement (PEP 503 and 508).

use crate::inventory::Mention;
use crate::source::Kind;

pub fn requirement(text: &str, group: &str) -> Mention {
    // PDM takes pip's editable form, which may be a bare place.
    let text = text.trim().trim_start_matches("-e ").trim_start();
    let end =
        text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    if rest.starts_with([':', '+', '/']) || name.starts_with('.') {
        let name = text
            .split_once("#egg=")
            .map_or("an unnamed package".into(), |(_, name)| normalise(name));
        return Mention { sources: vec![place(text)], ..Mention::new(&name, group) };
    }

    let mut mention = Mention::new(&normalise(name), group);
    let rest = rest.trim_start();
    let (extras, rest) =
        rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).unwrap_or(("", rest));
    let marker = if let Some(url) = rest.trim_start().strip_prefix('@').map(str::trim_start) {
        // A URL may hold a semicolon, so only white space ends it.
        let (url, marker) = url.split_once(char::is_whitespace).unwrap_or((url, ""));
        mention.sources.push(place(url));
        marker
    } else {
        let (version, marker) = rest.split_once(';').unwrap_or((rest, ""));
        mention.version = version.replace([' ', '(', ')'], "");
        marker
    };
    mention.settings =
        format!("{extras};{}", marker.trim_start_matches([' ', ';'])).replace(' ', "");
    mention
}

pub fn normalise(name: &str) -> String {
    let words: Vec<_> = name.split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase()
}

fn place(url: &str) -> (Kind, String) {
    match url.strip_prefix("git+") {
        Some(repository) => (Kind::Git, repository.into()),
        None if url.contains(':') => (Kind::Url, url.into()),
        None => (Kind::Path, url.into()),
    }
}
