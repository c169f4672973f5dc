//! Where this user has the usual places of a home.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Tells which places a user has not, which is most of them, without a system call for each.
pub(crate) struct Places {
    home: PathBuf,
    /// The names in each of `LISTED` that can be read. They are in lower case, since some disks ignore it.
    listed: Vec<(&'static str, HashSet<String>)>,
}

const LISTED: [&str; 4] = ["", ".config/", ".cache/", ".local/share/"];

/// Each folder that the XDG rules let the user move, and the variable that moves it.
pub(crate) const XDG: [(&str, &str); 4] = [
    (".config", "XDG_CONFIG_HOME"),
    (".cache", "XDG_CACHE_HOME"),
    (".local/share", "XDG_DATA_HOME"),
    (".local/state", "XDG_STATE_HOME"),
];
const AGENTS: [(&str, &str); 2] = [(".claude", "CLAUDE_CONFIG_DIR"), (".codex", "CODEX_HOME")];

impl Places {
    pub fn of(home: &Path) -> Self {
        let list = |folder: &'static str| {
            let entries = fs::read_dir(home.join(folder)).ok()?;
            let names =
                entries.map(|entry| Some(entry.ok()?.file_name().to_string_lossy().to_lowercase()));
            Some((folder, names.collect::<Option<_>>()?))
        };
        Self { home: home.into(), listed: LISTED.into_iter().filter_map(list).collect() }
    }

    /// [`locate`], unless nothing is there for sure.
    pub fn find(&self, place: &str) -> Option<PathBuf> {
        moved(place).or_else(|| self.find_unmoved(place))
    }

    pub fn find_unmoved(&self, place: &str) -> Option<PathBuf> {
        let lacks = |(folder, names): &(&str, HashSet<String>)| {
            let name = place.strip_prefix(folder).and_then(|rest| rest.split('/').next());
            name.is_some_and(|name| !names.contains(&name.to_lowercase()))
        };
        (place.starts_with('/') || !self.listed.iter().any(lacks)).then(|| self.home.join(place))
    }
}

pub(crate) fn locate(home: &Path, place: &str) -> PathBuf {
    moved(place).unwrap_or_else(|| home.join(place))
}

/// Where a variable has moved a place to, if one has.
pub(crate) fn moved(place: &str) -> Option<PathBuf> {
    XDG.iter().chain(&AGENTS).find_map(|(usual, variable)| {
        let rest = place.strip_prefix(usual)?;
        let rest = if rest.is_empty() { rest } else { rest.strip_prefix('/')? };
        Some(path_variable(variable)?.join(rest).components().collect())
    })
}

/// A variable that holds one absolute path, or the first of a list.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(Some(name).filter(|name| !name.is_empty())?)?;
    std::env::split_paths(&value).next().filter(|path| path.is_absolute())
}
