//! `agents.toml`. Each profile's text is read and edited by itself, so a mistake holds only its own, and the rest stays as typed.

use std::ops::Range;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml_edit::{Array, Document, DocumentMut, InlineTable, Item, Table, value};

use crate::Profile;
use crate::profile::KEYS;

pub struct ProfileFile {
    text: String,
}

pub struct Entry {
    /// Of a broken one too, if that can be made out.
    pub name: Option<String>,
    pub profile: Result<Profile, Mistake>,
    span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mistake {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

#[derive(Deserialize)]
struct One {
    agent: [Profile; 1],
}

impl ProfileFile {
    pub fn new(text: String) -> Self {
        Self { text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn entries(&self) -> Vec<Entry> {
        let mut spans: Vec<Range<usize>> = Vec::new();
        let mut at = self.text.len() - self.text.trim_start_matches('\u{feff}').len();
        for line in self.text[at..].split_inclusive('\n') {
            let (end, content) = (at + line.len(), line.trim());
            let is_header = content.starts_with("[[") || content.starts_with("[agent]");
            match spans.last_mut() {
                _ if content.is_empty() || content.starts_with('#') => {}
                Some(span) if !is_header => span.end = end,
                _ => spans.push(at..end),
            }
            at = end;
        }
        spans.into_iter().map(|span| self.entry(span)).collect()
    }

    fn entry(&self, span: Range<usize>) -> Entry {
        let profile = parse::<One>(&self.text, span.clone(), &[("agent", &KEYS)], &[])
            .map(|One { agent: [profile] }| profile);
        let typed_name =
            |line: &str| Some(line.parse::<DocumentMut>().ok()?.get("name")?.as_str()?.to_owned());
        let name = profile.as_ref().map(|profile| profile.name.clone()).ok();
        Entry {
            name: name.or_else(|| self.text[span.clone()].lines().find_map(typed_name)),
            profile,
            span,
        }
    }

    /// Adds a profile that opens nothing.
    pub fn add_draft(&mut self, Profile { name, command, env, .. }: &Profile) {
        let mut table = Table::new();
        table["name"] = value(name);
        table["command"] = value(Array::from_iter(command));
        if !env.is_empty() {
            table["env"] = value(InlineTable::from_iter(env));
        }
        let gap = if self.text.is_empty() {
            ""
        } else if self.text.ends_with('\n') {
            "\n"
        } else {
            "\n\n"
        };
        let end = self.text.len();
        self.replace(end..end, &format!("{gap}[[agent]]\n{table}"));
    }

    /// The comments before and after it stay.
    pub fn remove(&mut self, entry: &Entry) {
        self.replace(entry.span.clone(), "");
    }

    /// Adds items to some of an unbroken profile's lists.
    pub fn extend(&mut self, entry: &Entry, lists: &[(&str, &[String])]) -> Option<()> {
        let mut document: DocumentMut = self.text[entry.span.clone()].parse().ok()?;
        let table = document.get_mut("agent")?.as_array_of_tables_mut()?.get_mut(0)?;
        for (key, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
            table.entry(key).or_insert(value(Array::new())).as_array_mut()?.extend(*items);
        }
        self.replace(entry.span.clone(), &document.to_string());
        Some(())
    }

    fn replace(&mut self, span: Range<usize>, text: &str) {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        self.text.replace_range(span, &text.replace("\r\n", "\n").replace('\n', newline));
    }
}

/// Reads a part of `text`. `lists` are its arrays of tables with their keys, and `plain` its other keys.
pub(crate) fn parse<T: DeserializeOwned>(
    text: &str,
    span: Range<usize>,
    lists: &[(&str, &[&str])],
    plain: &[&str],
) -> Result<T, Mistake> {
    let part = &text[span.clone()];
    let mistake = |at: Option<Range<usize>>, message: &str| {
        let before = &text[..text.floor_char_boundary(span.start + at.map_or(0, |at| at.start))];
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        Mistake {
            line: 1 + before.matches('\n').count(),
            column: 1 + line.chars().count(),
            message: message.trim().into(),
        }
    };
    let document = Document::parse(part).map_err(|error| mistake(error.span(), error.message()))?;
    let check =
        |table: &Table, known: &[&str]| match table.iter().find(|(key, _)| !known.contains(key)) {
            Some((key, _)) => {
                Err(mistake(table.key(key).and_then(|key| key.span()), &unknown(key, known)))
            }
            None => Ok(()),
        };
    check(
        &document,
        &lists.iter().map(|(name, _)| name).chain(plain).copied().collect::<Vec<_>>(),
    )?;
    for (name, known) in lists {
        match document.get(name) {
            Some(Item::ArrayOfTables(tables)) => {
                tables.iter().try_for_each(|table| check(table, known))?
            }
            Some(other) => {
                return Err(mistake(other.span(), &format!("write [[{name}]], with two brackets")));
            }
            None => {}
        }
    }
    toml::from_str(part).map_err(|error| {
        mistake(
            error.span(),
            &error.message().replace("a sequence", "a list, such as [\"a\", \"b\"]"),
        )
    })
}

fn unknown(key: &str, known: &[&str]) -> String {
    let spelled = key.to_lowercase().replace('-', "_");
    let likeness = |name: &&&str| (strsim::jaro_winkler(&spelled, name) * 1000.0) as u32;
    let synonyms = [
        ("read_only", "protected"),
        ("readonly", "protected"),
        ("args", "command"),
        ("cmd", "command"),
    ];
    let synonym = synonyms
        .iter()
        .find(|(typed, meant)| *typed == spelled && known.contains(meant))
        .map(|(_, meant)| meant);
    match synonym.or(known.iter().max_by_key(likeness).filter(|name| likeness(name) > 700)) {
        Some(meant) => format!("unknown key `{key}`; did you mean `{meant}`?"),
        None if known == ["agent"] => format!("`{key}` must come after a line [[agent]]"),
        None => format!("unknown key `{key}`; the keys are {}", known.join(", ")),
    }
}

impl std::fmt::Display for Mistake {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}: {}", self.line, self.column, self.message)
    }
}
