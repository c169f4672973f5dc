//! Standing in for the secrets in folders that a task sees as they are.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use kule_mask::Format;

use crate::Kit;

#[derive(Clone, Debug, PartialEq)]
pub enum Cover {
    Hidden,
    Masked(Vec<u8>),
}

/// A search for secrets reads this many folders, nearest first, so that it costs milliseconds.
const MAX_FOLDERS: usize = 500;
const KEY_FILES: [&str; 10] = [
    ".netrc",
    ".git-credentials",
    ".pypirc",
    ".pgpass",
    ".ssh",
    ".aws",
    ".gnupg",
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
];
const LOGIN_FILES: [&str; 5] =
    [".npmrc", ".yarnrc.yml", "pip.conf", "settings.xml", "gradle.properties"];

impl Kit {
    /// Looks through a project for the files that projects keep secrets in.
    pub fn cover_secrets_in(&mut self, top: &Path) {
        if top.is_file() {
            self.cover_by_name(top);
        }
        for path in files_in(top) {
            self.cover_by_name(&path);
        }
    }

    pub(crate) fn cover_by_name(&mut self, path: &Path) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name == ".git" {
            let configs = ["config", "modules/*/config"].map(|pattern| expand(path, pattern));
            configs.iter().flatten().for_each(|config| self.mask_as(config, Format::GitConfig));
        } else if KEY_FILES.contains(&&*name) {
            self.hide(path);
        } else if LOGIN_FILES.contains(&&*name) || Format::of_name(name.as_bytes()).is_some() {
            self.mask(path);
        }
    }

    /// Covers the credentials and settings that links have put in a folder that is shown, and
    /// drops the covers of what is not shown at all.
    pub(crate) fn cover_known_secrets(&mut self) {
        for setting in self.settings.clone() {
            if self.shows(&setting.real) {
                self.mask_as(&setting.real, setting.format);
            }
        }
        let mut covers = std::mem::take(&mut self.covers);
        covers
            .extend(self.validator.credentials().iter().map(|path| (path.clone(), Cover::Hidden)));
        for (path, cover) in covers {
            let is_covered =
                self.covers.last_key_value().is_some_and(|(top, _)| path.starts_with(top));
            if !is_covered && self.shows(&path) {
                self.covers.insert(path, cover);
            }
        }
    }

    pub(crate) fn hide(&mut self, path: &Path) {
        self.covers.extend(path.canonicalize().map(|real| (real, Cover::Hidden)));
    }

    pub(crate) fn mask(&mut self, path: &Path) {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        self.mask_as(path, Format::of_name(name).unwrap_or_else(|| Format::of_setting(name)));
    }

    fn mask_as(&mut self, path: &Path, format: Format) {
        let Some(text) = read(path) else { return };
        let masked = kule_mask::mask(format, &text, &[]).text;
        if masked != text {
            self.covers.extend(path.canonicalize().map(|real| (real, Cover::Masked(masked))));
        }
    }
}

/// Reads one byte past what can be masked, so that a larger file is hidden whole.
pub(crate) fn read(path: &Path) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    let file = path.is_file().then(|| File::open(path).ok())??;
    file.take(kule_mask::MAX_SIZE + 1).read_to_end(&mut text).ok().map(|_| text)
}

/// The entries of a project's upper folders, leaving out what is inside dependencies, caches and git's folder.
pub fn files_in(top: &Path) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), VecDeque::from([top.to_owned()]));
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = folders.pop_front() else { break };
        let entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
        let is_cache = entries.iter().any(|entry| {
            ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|sign| entry.file_name() == *sign)
        });
        for entry in entries {
            let is_skipped =
                is_cache || [".git", "node_modules"].iter().any(|name| entry.file_name() == *name);
            if !is_skipped && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push_back(entry.path());
            }
            found.push(entry.path());
        }
    }
    found
}

/// The paths that a pattern names. Each of its names may have one `*`.
pub(crate) fn expand(top: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').fold(vec![top.to_owned()], |folders, name| match name.split_once('*') {
        None => folders.iter().map(|folder| folder.join(name)).collect(),
        Some((start, end)) => {
            let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
            let matches =
                |name: &[u8]| name.starts_with(start.as_bytes()) && name.ends_with(end.as_bytes());
            entries
                .filter(|entry| matches(entry.file_name().as_encoded_bytes()))
                .map(|entry| entry.path())
                .collect()
        }
    })
}
