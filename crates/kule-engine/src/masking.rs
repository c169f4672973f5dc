//! Which files of a workspace hold secrets, and keeping those out of its tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use kule_git::{Id, Layout, Objects, Refs, Tracking, is_in_git};
use kule_mask::{Format, Masked};
use kule_tree::{Hash, MAX_TEXT, Mask, TreePath, View};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::trees::{Trees, top_of};
use crate::{Allowance, Engine, Result, shown};

/// A file of the workspace with values that look secret.
#[derive(Clone, Debug, Default)]
pub struct SecretFile {
    pub path: TreePath,
    pub keys: Vec<String>,
    /// Its secrets are in git anyway, so it is not masked.
    pub is_tracked: bool,
    /// The keys whose masked values a task could find in git's history.
    pub in_history: Vec<String>,
    values: Vec<(String, Vec<u8>)>,
}

#[derive(Debug)]
pub(crate) struct Masker {
    layout: Layout,
    folder: View,
    tracking: Tracking,
    revealed: Vec<String>,
    /// In the user's home, these files are masked and no others.
    settings: Option<BTreeMap<PathBuf, Format>>,
    found: Mutex<BTreeMap<TreePath, SecretFile>>,
}

/// A masker, for paths that start at one of a task's folders.
#[derive(Debug)]
struct Below(TreePath, Arc<Masker>);

/// How far the history has been searched for some values.
#[derive(Default, Serialize, Deserialize)]
struct Searched {
    values: String,
    tips: Vec<Id>,
    found: BTreeSet<usize>,
}

/// A shorter value turns up by chance.
const MIN_SEARCHED: usize = 8;

impl Engine {
    pub(crate) fn masker(&self, layout: &Layout, trees: &Trees) -> Result<Arc<Masker>> {
        let revealed = self.store.rules(&layout.workspace, None)?.into_iter().filter_map(|rule| {
            match rule.allowance {
                Allowance::Reveal { reveal } => Some(reveal),
                _ => None,
            }
        });
        let is_home = layout.workspace == self.user.home_inside();
        let settings = is_home.then(|| self.kit(&[])).transpose()?.map(|kit| {
            kit.settings.into_iter().map(|setting| (setting.real, setting.format)).collect()
        });
        Ok(Arc::new(Masker {
            layout: layout.clone(),
            folder: trees.view(),
            tracking: Tracking::default(),
            revealed: if settings.is_some() { Vec::new() } else { revealed.collect() },
            settings,
            found: Mutex::default(),
        }))
    }

    /// What a masker has come across, with what git's history holds of it.
    pub(crate) fn secret_files(&self, masker: &Masker) -> Vec<SecretFile> {
        let mut files: Vec<SecretFile> = masker.found.lock().values().cloned().collect();
        let masked = files.iter().enumerate().filter(|(_, file)| !file.is_tracked);
        let values: Vec<(usize, String, Vec<u8>)> = masked
            .flat_map(|(at, file)| {
                file.values.iter().map(move |(key, value)| (at, key.clone(), value.clone()))
            })
            .filter(|(.., value)| value.len() >= MIN_SEARCHED)
            .collect();
        if !values.is_empty() && masker.layout.main_git_dir().is_some() {
            let paths: Vec<TreePath> = files.iter().map(|file| file.path.clone()).collect();
            let needles: Vec<&[u8]> = values.iter().map(|(.., value)| &value[..]).collect();
            // This is only advice, and a repository that cannot be read gives none.
            for (at, key, _) in self
                .search_history(masker, &paths, &needles)
                .unwrap_or_default()
                .into_iter()
                .filter_map(|number| values.get(number))
            {
                files[*at].in_history.push(key.clone());
            }
        }
        files
    }

    fn search_history(
        &self,
        Masker { layout, folder, .. }: &Masker,
        paths: &[TreePath],
        needles: &[&[u8]],
    ) -> Result<BTreeSet<usize>> {
        let (key, values) = (
            format!("searched {}", shown(&layout.workspace)),
            Hash::of_value(&needles)?.to_string(),
        );
        let last =
            self.store.fact(&key)?.and_then(|fact| serde_json::from_str::<Searched>(&fact).ok());
        let mut searched = last
            .filter(|last| last.values == values)
            .unwrap_or(Searched { values, ..Searched::default() });
        let dir = folder.descend(&layout.main_dir())?;
        let tips = Refs::read(&dir)?.tips(&["refs"], true)?;
        if tips != searched.tips {
            // History that held a value may have been rewritten since.
            let known = if std::mem::take(&mut searched.found).is_empty() {
                &searched.tips[..]
            } else {
                &[]
            };
            searched.found = Objects::open(&dir, &layout.real(&layout.main_dir()))?
                .search(&tips, known, paths, needles);
            searched.tips = tips;
            self.store
                .set_fact(&key, &serde_json::to_string(&searched).map_err(std::io::Error::from)?)?;
        }
        Ok(searched.found)
    }
}

impl Masker {
    /// `None` if a task may see all of it.
    pub fn masked(&self, path: &TreePath, real: &[u8]) -> Option<Masked> {
        let masked = Some(kule_mask::mask(self.format_of(path)?, real, &self.revealed))
            .filter(|masked| !masked.secrets.is_empty() || masked.text != real)?;
        if self.settings.is_some() {
            return Some(masked);
        }
        let staged =
            (!is_in_git(path)).then(|| self.tracking.staged(&self.layout, &self.folder, path));
        let is_tracked = staged.flatten().is_some_and(|staged| masked.hides_nothing_of(&staged));
        let values: Vec<_> =
            masked.secrets.iter().map(|found| (found.key.clone(), found.value.clone())).collect();
        let keys = values
            .iter()
            .map(|(key, _)| key.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let file =
            SecretFile { path: path.clone(), keys, is_tracked, in_history: Vec::new(), values };
        self.found.lock().insert(path.clone(), file);
        (!is_tracked).then_some(masked)
    }

    /// The files in which it has hidden something.
    pub fn masked_paths(&self) -> Vec<TreePath> {
        let found = self.found.lock();
        found.values().filter(|file| !file.is_tracked).map(|file| file.path.clone()).collect()
    }

    pub fn format_of(&self, path: &TreePath) -> Option<Format> {
        match &self.settings {
            Some(settings) => settings.get(&self.layout.real(path)).copied(),
            None => format_of(path),
        }
    }

    pub fn of_tree(self: &Arc<Self>, tree: usize) -> Arc<dyn Mask> {
        if tree == 0 { self.clone() } else { Arc::new(Below(top_of(tree), self.clone())) }
    }
}

impl Mask for Masker {
    fn covers(&self, path: &TreePath) -> bool {
        self.format_of(path).is_some()
    }

    fn mask(&self, path: &TreePath, content: &[u8]) -> Option<Vec<u8>> {
        self.masked(path, content).map(|masked| masked.text)
    }

    /// The git that holds a lock in the user's folder would never give up its copy.
    fn leaves_out(&self, folder: &TreePath, name: &[u8]) -> bool {
        name.ends_with(b".lock") && is_in_git(folder)
    }
}

impl Mask for Below {
    fn covers(&self, path: &TreePath) -> bool {
        self.1.covers(&self.0.join(path.as_bytes()))
    }

    fn mask(&self, path: &TreePath, content: &[u8]) -> Option<Vec<u8>> {
        self.1.mask(&self.0.join(path.as_bytes()), content)
    }

    fn leaves_out(&self, folder: &TreePath, name: &[u8]) -> bool {
        self.1.leaves_out(&self.0.join(folder.as_bytes()), name)
    }
}

pub(crate) fn format_of(path: &TreePath) -> Option<Format> {
    // People have git store its logins there, under names such as `credentials`.
    let is_store =
        || path.parent().name() == b".git" && String::from_utf8_lossy(path.name()).contains("cred");
    let is_config = matches!(path.name(), b"config" | b"config.worktree") || is_store();
    Format::of_name(path.name())
        .filter(|_| !is_in_git(path))
        .or_else(|| (is_config && is_in_git(path)).then_some(Format::GitConfig))
}

pub(crate) fn is_npmrc(path: &TreePath) -> bool {
    format_of(path) == Some(Format::Npmrc)
}

/// Whether `tree` has one of a project's own files at `path`, with placeholders in it.
pub(crate) fn is_masked(tree: &View, path: &TreePath) -> bool {
    Format::of_name(path.name()).is_some() && has_placeholder(tree, path)
}

pub(crate) fn has_placeholder(tree: &View, path: &TreePath) -> bool {
    let read = || tree.descend(&path.parent())?.read(path.name(), MAX_TEXT);
    read().is_ok_and(|text| text.is_some_and(|text| kule_mask::has_placeholder(&text)))
}
