//! Finding secrets in a project's files, hiding them and putting them back. Touches no disk.
//!
//! A placeholder is made from its key alone. So it tells nothing of the value, and a file's masked
//! text stays the same when only a secret changes.

mod secret;
mod settings;
mod slots;

use std::ops::Range;

use bstr::ByteSlice;

use crate::secret::Part;
use crate::slots::Slot;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Env,
    /// Such as `.env.example`, whose values are made up unless they look real.
    EnvExample,
    GitConfig,
    /// A project's `.npmrc`, of which only the logins are secret.
    Npmrc,
    /// A settings file of the user's home.
    Settings,
    /// One of those that a shell runs.
    Shell,
}

#[derive(Clone, Debug, Default)]
pub struct Masked {
    pub text: Vec<u8>,
    pub secrets: Vec<Found>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// The variable that it was the value of.
    pub key: String,
    pub value: Vec<u8>,
    placeholder: String,
    /// What stands in the real text, and what in the masked one: a value with its quotes, or an address up to its port.
    real: Vec<u8>,
    masked: Vec<u8>,
    /// The registry that it is npm's login for, as the masked text has it.
    registry: Vec<u8>,
    is_address: bool,
    is_comment: bool,
}

/// A larger file is not read. It is hidden whole.
pub const MAX_SIZE: u64 = 1 << 20;

const PREFIX: &str = "kule-masked-";
const WHOLE: &str =
    "# kule-masked-file: Kule cannot read this file as text, so none of it is shown.\n";

impl Format {
    /// The format of a project's file of this name, outside any git folder.
    pub fn of_name(name: &[u8]) -> Option<Self> {
        match name {
            b".npmrc" => Some(Self::Npmrc),
            b".git-credentials" => Some(Self::GitConfig),
            _ => Self::of_env(name),
        }
    }

    /// The same, if it is a file of variables.
    pub fn of_env(name: &[u8]) -> Option<Self> {
        const COPIES: [&str; 7] = ["~", "#", ".bak", ".backup", ".old", ".orig", ".swp"];
        let name = COPIES.iter().find_map(|end| name.strip_suffix(end.as_bytes())).unwrap_or(name);
        let is_env = match name.strip_prefix(b".env") {
            Some(rest) => {
                rest.starts_with(b"rc") || !rest.first().is_some_and(u8::is_ascii_alphabetic)
            }
            // Wrangler has its own name for the file.
            None => name.ends_with(b".env") || name.starts_with(b".dev.vars"),
        };
        let is_example = || {
            name.split_str(".")
                .any(|part| matches!(part, b"example" | b"sample" | b"template" | b"dist"))
        };
        is_env.then(|| if is_example() { Self::EnvExample } else { Self::Env })
    }

    /// The format of a settings file of the user's home.
    pub fn of_setting(name: &[u8]) -> Self {
        let is_shells = [".profile", ".bash", ".zsh", ".zprofile", "activate", "postactivate"]
            .iter()
            .any(|start| name.starts_with(start.as_bytes()))
            || [".sh", ".bash", ".zsh", ".fish"].iter().any(|end| name.ends_with(end.as_bytes()));
        if is_shells { Self::Shell } else { Self::Settings }
    }

    pub(crate) fn is_of_home(self) -> bool {
        matches!(self, Self::Settings | Self::Shell)
    }

    fn has_lines_switched_off(self) -> bool {
        self.is_of_home() || self == Self::Npmrc
    }
}

/// Hides each secret value, but for those of the `revealed` keys.
pub fn mask(format: Format, real: &[u8], revealed: &[String]) -> Masked {
    if is_unreadable(real) {
        let whole = Found {
            key: "the whole file".into(),
            value: Vec::new(),
            placeholder: WHOLE.into(),
            real: real.into(),
            masked: WHOLE.into(),
            registry: Vec::new(),
            is_address: false,
            is_comment: false,
        };
        return Masked { text: WHOLE.into(), secrets: vec![whole] };
    }
    let (mut secrets, mut edits, mut uses) =
        (Vec::new(), Vec::new(), std::collections::HashMap::new());
    for slot in slots::find(format, real).into_iter().filter(|slot| !revealed.contains(&slot.key)) {
        let Some(Part { secret, address }) =
            secret::find(format, &slot.key, &real[slot.value.clone()])
        else {
            continue;
        };
        let shifted =
            |range: Range<usize>| slot.value.start + range.start..slot.value.start + range.end;
        let (secret, unit) =
            (shifted(secret), address.clone().map_or(slot.quoted.clone(), shifted));
        let number: &mut usize = uses.entry(slot.key.clone()).or_default();
        *number += 1;
        let placeholder = if *number == 1 {
            format!("{PREFIX}{}", slot.key)
        } else {
            format!("{PREFIX}{}-{number}", slot.key)
        };
        secrets.push(Found {
            value: real[secret.clone()].into(),
            real: real[unit.clone()].into(),
            masked: [
                &real[unit.start..secret.start],
                placeholder.as_bytes(),
                &real[secret.end..unit.end],
            ]
            .concat(),
            placeholder: placeholder.clone(),
            registry: Vec::new(),
            is_address: address.is_some(),
            is_comment: slot.is_comment,
            key: slot.key,
        });
        edits.push((secret, placeholder.into_bytes()));
    }
    let text = spliced(real, edits);
    for found in secrets.iter_mut().filter(|found| is_npm_login(&found.key)) {
        let at = find_word(&text, &found.placeholder).unwrap_or_default();
        found.registry = registry_before(&text, at).into();
    }
    let is_switched = format.has_lines_switched_off();
    Masked { text: if is_switched { settings::switch_off(format, &text) } else { text }, secrets }
}

/// Puts `secrets` back in an edited masked text, each only as the value of its own key and with its own host.
///
/// Fails with the key whose real value would give way to a placeholder.
pub fn unmask(format: Format, edited: &[u8], secrets: &[Found]) -> Result<Vec<u8>, String> {
    if let [whole @ Found { value, .. }] = secrets
        && value.is_empty()
    {
        return if edited == whole.masked {
            Ok(whole.real.clone())
        } else if has_placeholder(edited) {
            Err(whole.key.clone())
        } else {
            Ok(edited.into())
        };
    }
    let switched_on = format.has_lines_switched_off().then(|| settings::switch_on(format, edited));
    let edited = switched_on.as_deref().unwrap_or(edited);
    let (mut edits, mut restored, mut misplaced) = (Vec::new(), Vec::new(), Vec::new());
    for slot in slots::find(format, edited)
        .into_iter()
        .filter(|slot| has_placeholder(&edited[slot.value.clone()]))
    {
        match secrets.iter().find_map(|found| Some((found, found.place_in(&slot, edited)?))) {
            Some((found, place)) => {
                edits.push((place, found.real.clone()));
                restored.push(&found.placeholder);
            }
            None => misplaced.push(slot.key),
        }
    }
    let is_lost = |found: &&Found| {
        !restored.contains(&&found.placeholder)
            && (misplaced.contains(&found.key) || find_word(edited, &found.placeholder).is_some())
    };
    secrets
        .iter()
        .find(is_lost)
        .map_or_else(|| Ok(spliced(edited, edits)), |lost| Err(lost.key.clone()))
}

pub fn has_placeholder(text: &[u8]) -> bool {
    text.contains_str(PREFIX)
}

/// The keys whose placeholder `before` has and `after` has not.
pub fn dropped_keys(format: Format, before: &[u8], after: &[u8]) -> Vec<String> {
    let keys = |text: &[u8]| {
        slots::find(format, text)
            .into_iter()
            .filter(|slot| text[slot.value.clone()].contains_str(format!("{PREFIX}{}", slot.key)))
            .map(|slot| slot.key)
            .collect::<std::collections::BTreeSet<_>>()
    };
    keys(before)
        .difference(&keys(&settings::keep_switched_off(format, before, after)))
        .cloned()
        .collect()
}

impl Masked {
    /// [`unmask`], for an edit of this text.
    pub fn restore(&self, format: Format, edited: &[u8]) -> Result<Vec<u8>, String> {
        unmask(format, &settings::keep_switched_off(format, &self.text, edited), &self.secrets)
    }

    /// Whether one who can read `known` has all of these secrets already.
    pub fn hides_nothing_of(&self, known: &[u8]) -> bool {
        self.secrets.iter().all(|found| {
            known.contains_str(if found.value.is_empty() { &found.real } else { &found.value })
        })
    }
}

impl Found {
    /// Whether `text` has its placeholder.
    pub fn is_in(&self, text: &[u8]) -> bool {
        text.contains_str(&self.placeholder)
    }

    /// What its real text may replace in this slot of `text`.
    fn place_in(&self, slot: &Slot, text: &[u8]) -> Option<Range<usize>> {
        let value = &text[slot.value.clone()];
        // Only a value's first line would be commented out.
        if slot.key != self.key
            || (slot.is_comment && !self.is_comment && self.real.contains(&b'\n'))
            || (is_npm_login(&self.key) && registry_before(text, slot.value.start) != self.registry)
        {
            return None;
        } else if !self.is_address {
            return (value == self.placeholder.as_bytes()).then(|| slot.quoted.clone());
        }
        let address =
            secret::address(value).filter(|address| value[address.clone()] == self.masked)?;
        Some(slot.value.start + address.start..slot.value.start + address.end)
    }
}

fn is_unreadable(text: &[u8]) -> bool {
    text.len() as u64 > MAX_SIZE || text.contains(&0)
}

fn is_npm_login(key: &str) -> bool {
    ["_auth", "_authToken", "_password"].iter().any(|login| key.eq_ignore_ascii_case(login))
}

/// The `HOST/PATH` of `//HOST/PATH:_authToken=`, whose value is at `at`.
fn registry_before(text: &[u8], at: usize) -> &[u8] {
    let place = settings::line_before(text, at).rsplit_once_str(":_").unwrap_or_default().0;
    place.split_once_str("//").map_or(place, |(_, registry)| registry)
}

fn find_word(text: &[u8], word: &str) -> Option<usize> {
    text.find_iter(word).find(|at| {
        !text
            .get(at + word.len())
            .is_some_and(|next| next.is_ascii_alphanumeric() || b"_-.".contains(next))
    })
}

/// `edits` are in order, and do not overlap.
fn spliced(text: &[u8], edits: Vec<(Range<usize>, Vec<u8>)>) -> Vec<u8> {
    let (mut out, mut done) = (Vec::new(), 0);
    for (range, new) in edits {
        out.extend(&text[done..range.start]);
        out.extend(new);
        done = range.end;
    }
    [&out, &text[done..]].concat()
}
