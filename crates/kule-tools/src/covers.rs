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
#[rustfmt::skip]
const LOGIN_FILES: &[&str] = &[
    ".npmrc", ".yarnrc.yml", "bunfig.toml", ".bunfig.toml", "pip.conf", "uv.toml", ".condarc", "settings.xml", "gradle.properties",
];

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
            configs.iter().flatten().for_each(|config| self.mask_git_config(config));
        } else if name == ".cargo" {
            expand(path, "config*").iter().for_each(|file| self.mask(file));
            expand(path, "credentials*").iter().for_each(|file| self.hide(file));
        } else if KEY_FILES.contains(&&*name) || holds_unmaskable_login(path) {
            self.hide(path);
        } else if LOGIN_FILES.contains(&&*name) || Format::of_env(name.as_bytes()).is_some() {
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
        if holds_unmaskable_login(path) {
            return self.hide(path);
        }
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        self.mask_as(path, Format::of_env(name).unwrap_or_else(|| Format::of_setting(name)));
    }

    pub(crate) fn mask_git_config(&mut self, path: &Path) {
        self.mask_as(path, Format::GitConfig);
    }

    fn mask_as(&mut self, path: &Path, format: Format) {
        let Some(text) = read(path) else { return };
        let masked = kule_mask::mask(format, &text, &[]).text;
        if masked != text {
            self.covers.extend(path.canonicalize().map(|real| (real, Cover::Masked(masked))));
        }
    }
}

/// These spell a login in a way that masking does not know.
pub(crate) fn holds_unmaskable_login(path: &Path) -> bool {
    let has = |sign: &str| {
        read(path).is_some_and(|text| String::from_utf8_lossy(&text).to_lowercase().contains(sign))
    };
    match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "auth.json" => path.with_file_name("composer.json").exists(),
        "config" => path.ends_with(".bundle/config"),
        ".yarnrc" => has("_auth") || has("_password"),
        name => name.eq_ignore_ascii_case("nuget.config") && (has("password") || has("apikeys")),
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
