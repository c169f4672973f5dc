//! What the user sends.

use std::path::Path;

use kule_agent::Part;
use kule_engine::{Engine, Error, Result, Task, TreePath, path_text};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

pub struct Prompt {
    /// As it is shown and stored.
    pub text: String,
    /// In place of the usual number.
    pub follow_ups: Option<u32>,
    /// An editor's own parts. Without them, the text goes with the files that it mentions.
    given: Option<Vec<Part>>,
}

const IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
const MAX_MENTIONS: usize = 100;

impl Prompt {
    /// An ACP message may have 64 MiB, and JSON can spell a byte with six.
    pub const MAX: usize = 8 << 20;

    pub fn typed(text: &str) -> Result<Self> {
        Self::check_size(text.len())?;
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(Error::new(
                "the prompt is empty",
                "say what to do: kule run \"fix the failing test\"",
            )),
            text => Ok(Self { text: text.into(), follow_ups: None, given: None }),
        }
    }

    pub fn of_parts(parts: Vec<Part>) -> Result<Self> {
        let shown = parts.iter().map(|part| match part {
            Part::Text(text) => text.clone(),
            Part::Link { name, .. } => format!("@{name}"),
            Part::Image { .. } => "(a picture)".into(),
        });
        let text = shown.collect::<String>();
        Ok(Self { given: Some(parts), ..Self::typed(&text)? })
    }

    pub fn check_size(bytes: usize) -> Result<()> {
        let hint = "put the material in the workspace, and name its file";
        if bytes > Self::MAX {
            Err(Error::new("the prompt is over the limit of 8 MiB", hint))
        } else {
            Ok(())
        }
    }

    /// How a prompt mentions a file.
    pub fn mention(path: &str) -> String {
        if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
    }

    /// Like `/review`, and unlike `/etc/hosts is wrong`.
    pub(crate) fn is_command(&self) -> bool {
        let name = self.text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        name.is_some_and(|name| !name.contains('/'))
    }

    pub(crate) fn parts(&self, engine: &Engine, task: &Task, cwd: &Path) -> Result<Vec<Part>> {
        if let Some(parts) = &self.given {
            return Ok(parts.clone());
        }
        let inner = cwd.strip_prefix(&task.workspace).unwrap_or(Path::new(""));
        let places = mentions(&self.text)
            .take(MAX_MENTIONS)
            .flat_map(|typed| [inner.join(typed), typed.into()]);
        let paths = places.filter_map(|place| TreePath::new(place.as_os_str().as_encoded_bytes()));
        let link = |path: TreePath| {
            let uri = format!(
                "file://{}",
                percent_encode(
                    engine
                        .inside(task, &task.workspace)
                        .join(path.as_path())
                        .as_os_str()
                        .as_encoded_bytes(),
                    IN_URI
                )
            );
            Part::Link { name: path_text(path.as_path()), uri }
        };
        let found = engine.existing(task, paths.collect())?;
        Ok(std::iter::once(Part::Text(self.text.clone()))
            .chain(found.into_iter().map(link))
            .collect())
    }
}

/// What follows each `@` that starts a word, without the punctuation of the sentence.
fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices('@').filter(|(at, _)| {
        text[..*at].chars().next_back().is_none_or(|before| before.is_whitespace() || before == '(')
    });
    starts
        .filter_map(|(at, _)| match text[at + 1..].strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => Some(
                text[at + 1..]
                    .split(char::is_whitespace)
                    .next()?
                    .trim_end_matches([',', '.', ';', ':', '?', '!', ')', '/']),
            ),
        })
        .map(|typed| typed.trim_start_matches("./"))
        .filter(|typed| !typed.is_empty())
}
