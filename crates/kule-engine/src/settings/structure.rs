//! A project's `[structure]`: where new files may go, and how they are named.

use kule_git::Globs;
use kule_tree::TreePath;

use super::project::FILE;
use crate::{Error, Result, escape};

/// Patterns, as in `.gitignore`, each with a style of names.
#[derive(Clone, Default)]
pub(crate) struct Structure(pub Vec<(String, &'static str)>);

const STYLES: [&str; 6] =
    ["snake_case", "kebab-case", "camelCase", "PascalCase", "UPPER_CASE", "any"];
const MAX_FAULTS: usize = 40;

impl Structure {
    pub(super) fn parse(table: toml::Table) -> Result<Self> {
        let letters = |text: &str| text.replace(['_', '-', ' '], "").to_lowercase();
        let rule = |(pattern, value): (String, toml::Value)| {
            let style = value.as_str().and_then(|typed| {
                STYLES.into_iter().find(|style| letters(style) == letters(typed))
            });
            let pattern =
                pattern.trim().replacen("./", "/", usize::from(pattern.trim().starts_with("./")));
            match style.filter(|_| {
                !pattern.is_empty()
                    && !pattern.starts_with(['!', '#'])
                    && !pattern.contains(['{', '\\'])
            }) {
                Some(style) => Ok((pattern, style)),
                None => Err(Error::new(
                    format!(
                        "{FILE}: `{}` under [structure] is not a pattern with a style",
                        escape(pattern)
                    ),
                    format!(
                        "write it as \"src/**/*.rs\" = \"snake_case\", with no braces; the styles are {}",
                        STYLES.join(", ")
                    ),
                )),
            }
        };
        table.into_iter().map(rule).collect::<Result<_>>().map(Self)
    }

    /// What is wrong with these new files, in lines that are safe to print.
    pub fn faults<'a>(&self, files: impl Iterator<Item = &'a TreePath>) -> Vec<String> {
        let compile = |(pattern, style): &'_ (String, &'static str)| {
            // `src/**/*.rs` also says where any `*.rs` belongs. `docs/**` says that of no file.
            let kind =
                pattern.rsplit('/').next().filter(|name| name.contains("*.") && *name != "*.*");
            (
                pattern.clone(),
                *style,
                Globs::new(std::slice::from_ref(pattern)),
                Globs::new(&Vec::from_iter(kind.map(Into::into))),
            )
        };
        let rules: Vec<_> = self.0.iter().map(compile).collect();
        let fault = |path: &TreePath| {
            let covering = rules.iter().filter(|(_, _, place, _)| place.cover(path, false));
            match covering.max_by_key(|(pattern, ..)| pattern.len()) {
                Some((_, style, ..)) if is_styled(path.name(), style) => None,
                Some((pattern, style, ..)) => {
                    Some(format!("{path}: a name in {} is {style}", escape(pattern)))
                }
                None => {
                    let name = TreePath::root().join(path.name());
                    let places = rules.iter().filter(|(.., kind)| kind.cover(&name, false));
                    let places: Vec<String> = places.map(|(pattern, ..)| escape(pattern)).collect();
                    (!places.is_empty())
                        .then(|| format!("{path}: such a file goes in {}", places.join(" or ")))
                }
            }
        };
        files.filter_map(fault).take(MAX_FAULTS).collect()
    }
}

/// Only the part before the first dot counts, without the underscores of `__init__`.
fn is_styled(name: &[u8], style: &str) -> bool {
    let name = String::from_utf8_lossy(name);
    let stem = name.split('.').next().unwrap_or_default().trim_matches('_');
    let is_joined_by =
        |joint: &str| stem.chars().all(|letter| letter.is_alphanumeric() || joint.contains(letter));
    match style {
        "snake_case" => is_joined_by("_") && !stem.contains(char::is_uppercase),
        "kebab-case" => is_joined_by("-") && !stem.contains(char::is_uppercase),
        "camelCase" => is_joined_by("") && !stem.starts_with(char::is_uppercase),
        "PascalCase" => is_joined_by("") && !stem.starts_with(char::is_lowercase),
        "UPPER_CASE" => is_joined_by("_") && !stem.contains(char::is_lowercase),
        _ => true,
    }
}
