//! The files that a user may want to mention.

use std::collections::{BTreeSet, VecDeque};

use kule_git::{Ignores, is_in_git};
use kule_tree::{Admit, Kind, Scope, TreePath, View, try_map};

use crate::{Engine, Result, Task, path_text};

const MOST: usize = 200_000;
const FOLDERS_AT_ONCE: usize = 256;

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
        while !folders.is_empty() && files.len() < MOST {
            let some = Vec::from_iter(folders.drain(..folders.len().min(FOLDERS_AT_ONCE)));
            for (path, rules) in
                try_map(&some, |(folder, rules)| entries(&look.after, folder, rules))?
                    .into_iter()
                    .flatten()
            {
                match rules {
                    Some(rules) => folders.push_back((path, rules)),
                    None => files.push(path),
                }
            }
        }
        Ok(files)
    }
}

/// What a folder holds that is not ignored. Each folder in it comes with the rules around it.
fn entries<'a>(
    copy: &View,
    folder: &TreePath,
    outer: &Ignores<'a>,
) -> Result<Vec<(TreePath, Option<Ignores<'a>>)>> {
    let view = copy.descend(folder)?;
    let (rules, mut found) = (outer.enter(&view, &view)?, Vec::new());
    for name in view.names()? {
        let (path, Some(kind)) = (folder.join(&name), view.kind(&name)?) else { continue };
        let is_folder = kind == Kind::Folder;
        if !is_in_git(&path) && rules.admit(&path, is_folder, false)? == Admit::Compare {
            found.push((path, is_folder.then(|| rules.clone())));
        }
    }
    Ok(found)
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
