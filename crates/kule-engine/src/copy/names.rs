//! The files that a user may want to mention.

use std::collections::{BTreeSet, VecDeque};

use kule_git::{Ignores, is_in_git};
use kule_tree::{Admit, Kind, Scope, TreePath, View};

use crate::{Engine, Result, Task, path_text};

const MOST: usize = 200_000;

impl Engine {
    /// Those of `paths` that a task's copy has.
    pub fn existing(
        &self,
        task: &Task,
        mut paths: BTreeSet<TreePath>,
    ) -> Result<BTreeSet<TreePath>> {
        if !paths.is_empty() {
            let copy = self.hold(task)?.look()?.after;
            paths.retain(|path| {
                !path.is_root()
                    && copy
                        .descend(&path.parent())
                        .and_then(|folder| folder.kind(path.name()))
                        .is_ok_and(|kind| kind.is_some())
            });
        }
        Ok(paths)
    }

    /// The files of a task's copy that are not ignored, shallowest first. A very large copy has only its first.
    pub fn file_names(&self, task: &Task) -> Result<Vec<TreePath>> {
        let held = self.hold(task)?;
        let (look, layout, _held_off) =
            (held.look()?, held.spec.layout(), self.home.hold_off_gc()?);
        drop(held);
        let rules = Ignores::new(
            &layout,
            &look.after,
            &look.after,
            &look.config.excludes,
            &[],
            &[],
            &|_| false,
        );
        let (mut files, mut folders) = (Vec::new(), VecDeque::from([(TreePath::root(), rules)]));
        while let Some((folder, outer)) = folders.pop_front().filter(|_| files.len() < MOST) {
            let view: View = look.after.descend(&folder)?;
            let rules = outer.enter(&view, &view)?;
            for name in view.names()? {
                let (path, Some(kind)) = (folder.join(&name), view.kind(&name)?) else { continue };
                if is_in_git(&path)
                    || rules.admit(&path, kind == Kind::Folder, false)? == Admit::Ignore
                {
                    continue;
                }
                if kind == Kind::Folder {
                    folders.push_back((path, rules.clone()))
                } else {
                    files.push(path)
                }
            }
        }
        Ok(files)
    }
}

/// The files whose paths hold `part`, in any case: first those that start with it, then those whose names do.
pub fn best_matches(files: &[TreePath], part: &str, most: usize) -> Vec<String> {
    let part = part.to_lowercase();
    let ranked = |file: &TreePath| {
        let text = path_text(file.as_path());
        let lower = text.to_lowercase();
        let name = lower.rsplit('/').next().unwrap_or_default();
        Some((
            [lower.starts_with(&part), name.starts_with(&part), lower.contains(&part)]
                .iter()
                .position(|fits| *fits)?,
            text,
        ))
    };
    let mut found: Vec<(usize, String)> = files.iter().filter_map(ranked).collect();
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().take(most).map(|(_, text)| text).collect()
}
