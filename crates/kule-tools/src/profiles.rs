//! What an agent's profile may open, and showing it the user's own settings.

use std::path::{Path, PathBuf};

use kule_mask::Format;
use kule_sandbox::AbsPath;

use crate::covers::read;
use crate::home_files::START_UP;
use crate::places::locate;
use crate::validator::CREDENTIALS;
use crate::{Grant, Kind, Kit};

impl Kit {
    /// Where this user has a place that a profile names.
    pub fn place(&self, place: &str) -> PathBuf {
        self.respelled(&locate(&self.validator.home, place))
    }

    /// The same, and where its links lead.
    fn spellings(&self, place: &str) -> [PathBuf; 2] {
        let named = self.place(place);
        [AbsPath::resolved(&named).map_or_else(|_| named.clone(), |real| real.to_path_buf()), named]
    }

    /// Whether one is, or holds, the other.
    pub fn overlap(&self, one: &str, other: &str) -> bool {
        let others = self.spellings(other);
        self.spellings(one).iter().any(|one| others.iter().any(|other| overlap(one, other)))
    }

    /// What a profile would open with this place, if it may not.
    pub fn objection(&self, place: &str, is_login: bool) -> Option<&'static str> {
        let (names, validator) = (self.spellings(place), &self.validator);
        let meets = |other: &Path| names.iter().any(|name| overlap(name, other));
        let is_top_folder = |name: &PathBuf| {
            name.parent() == Some(&validator.home)
                && name.is_dir()
                && !name.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let is_in_programs =
            |name: &PathBuf| name.ancestors().any(|top| self.grants.contains_key(top));
        Some(if names.iter().any(|name| validator.is_broad(name) || is_top_folder(name)) {
            "a whole directory"
        } else if meets(&validator.kule_home) {
            "Kule's home"
        } else if CREDENTIALS.iter().any(|secret| self.overlap(place, secret))
            || validator.linked_keys.iter().any(|key| meets(key))
        {
            "credentials that Kule hides"
        } else if START_UP.iter().any(|file| self.overlap(place, file))
            || self.settings.iter().any(|setting| meets(&setting.real))
            || (is_login && names.iter().any(is_in_programs))
        {
            "a file that runs at start-up"
        } else if Path::new(place).is_absolute() {
            "a place outside your home"
        } else {
            return None;
        })
    }

    /// Shows an agent a file or folder of the user's, read-only and masked. The profile that names it has been judged.
    pub fn protect(&mut self, place: &str) {
        let [real, named] = self.spellings(place);
        if real.is_dir() {
            self.links.extend((named != real).then(|| (named, real.clone())));
            self.grants.insert(
                real.clone(),
                Grant { kind: Kind::ReadOnly, source: "the agent's profile".into() },
            );
            self.cover_secrets_in(&real);
            // People link their skills in from elsewhere.
            let entries = real.read_dir().into_iter().flatten().flatten();
            for link in entries.map(|entry| entry.path()).filter(|path| path.is_symlink()) {
                let _ = self.add(&link, "the agent's profile");
            }
            return;
        }
        let stand_in = match named.extension().and_then(|extension| extension.to_str()) {
            _ if let Some(text) = read(&real) => Some(masked(&named, &text)),
            Some("json") => Some(b"{}\n".into()),
            Some(_) => Some(Vec::new()),
            None => None,
        };
        self.stand_ins.insert(named, stand_in);
    }
}

/// A file of an agent's as a task may see it.
pub fn masked(path: &Path, text: &[u8]) -> Vec<u8> {
    // In prose, what follows a word such as `token:` is prose too.
    let is_prose = path.extension().is_some_and(|extension| extension == "md");
    let format = if is_prose {
        Format::EnvExample
    } else {
        Format::of_setting(path.file_name().unwrap_or_default().as_encoded_bytes())
    };
    kule_mask::mask(format, text, &[]).text
}

/// Some disks take capitals for small letters.
fn overlap(one: &Path, other: &Path) -> bool {
    one.iter().zip(other).all(|(one, other)| one.eq_ignore_ascii_case(other))
}
