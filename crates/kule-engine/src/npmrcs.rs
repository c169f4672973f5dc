//! The logins in a workspace's own `.npmrc` files, which are masked in a task and filled by its proxy.

use std::collections::BTreeSet;
use std::path::Path;

use kule_tree::{Dir, TreePath, View};

use crate::masking::{Masker, is_npmrc};
use crate::{Engine, Result, shown};

impl Engine {
    /// Remembers where they are, so that no run has to search the folder.
    pub(crate) fn note_npmrcs(&self, workspace: &Path, masker: &Masker) -> Result<()> {
        let is_own = |path: &TreePath| !path.components().any(|name| name == b"node_modules");
        let found = masker.masked_paths().into_iter().filter(|path| is_npmrc(path) && is_own(path));
        let mut paths = self.noted_npmrcs(workspace)?;
        let known = paths.len();
        paths.extend(found);
        if paths.len() == known {
            return Ok(());
        }
        let fact = serde_json::to_string(&paths).map_err(std::io::Error::from)?;
        self.store.set_fact(&key(workspace), &fact)
    }

    /// Their real texts, with the one nearest the top last.
    pub(crate) fn masked_npmrcs(&self, workspace: &Path) -> Result<Vec<String>> {
        let read = |path: &TreePath| {
            let folder = View::plain(Dir::open(workspace).ok()?).descend(&path.parent()).ok()?;
            let text = folder.read(path.name(), kule_mask::MAX_SIZE).ok()??;
            Some(String::from_utf8_lossy(&text).into_owned())
        };
        let mut paths = Vec::from_iter(self.noted_npmrcs(workspace)?);
        paths.sort_by_key(|path| path.components().count());
        Ok(paths.iter().rev().filter_map(read).collect())
    }

    fn noted_npmrcs(&self, workspace: &Path) -> Result<BTreeSet<TreePath>> {
        let fact = self.store.fact(&key(workspace))?;
        Ok(fact.and_then(|fact| serde_json::from_str(&fact).ok()).unwrap_or_default())
    }
}

fn key(workspace: &Path) -> String {
    format!("npmrc files of {}", shown(workspace))
}
