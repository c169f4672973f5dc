//! Ordering edits into operations.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Conflict, Conflicts, Edit, Journal, Reason, Saved, is_folder, node};
use crate::context::present;
use crate::{At, Dir, Node, TreePath, random_hex};

/// One step of a journal. Each is a single rename, `mkdir`, `rmdir` or `chmod`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Op {
    /// Moves a file or link into the staging folder.
    Remove(Saved),
    RemoveFolder(Saved),
    MakeFolder(Saved),
    /// Moves a staged file or link into place, in exchange for `old` if there is one.
    Put {
        old: Option<Saved>,
        new: Saved,
    },
    SetMode {
        old: u32,
        new: u32,
    },
}

const OWNER: u32 = 0o700;

impl Journal {
    /// Plans edits that have been reconciled. A folder is kept if it holds anything that they do not remove.
    pub fn plan(root: &Dir, edits: Vec<Edit>) -> Conflicts<Self> {
        let mut edits: BTreeMap<TreePath, Edit> =
            edits.into_iter().map(|edit| (edit.path.clone(), edit)).collect();
        let mut conflicts = Vec::new();
        let kept = keep_occupied_folders(root, &mut edits, &mut conflicts)?;

        // The modes of the folders that will be written in or removed, as they are now.
        let mut parents = BTreeMap::new();
        let going = edits
            .values()
            .filter(|edit| is_folder(&edit.from) && !is_folder(&edit.to))
            .map(|edit| edit.path.clone());
        for parent in
            edits.keys().map(TreePath::parent).dedup().chain(going).collect::<BTreeSet<_>>()
        {
            match present(root.descend(&parent)).at(&parent)? {
                Some(dir) => drop(parents.insert(parent, dir.own_stat()?.mode)),
                None if edits.get(&parent).is_some_and(|edit| is_folder(&edit.to)) => {}
                None => conflicts.push(Conflict { path: parent, reason: Reason::NoFolder }),
            }
        }
        if !conflicts.is_empty() {
            return Ok(Err(conflicts));
        }
        Ok(Ok(Self {
            id: random_hex(4)?,
            ops: order(&edits, &parents),
            edits: edits.into_values().collect(),
            kept,
        }))
    }
}

fn keep_occupied_folders(
    root: &Dir,
    edits: &mut BTreeMap<TreePath, Edit>,
    conflicts: &mut Vec<Conflict>,
) -> io::Result<Vec<TreePath>> {
    let going = edits.values().rev().filter(|edit| is_folder(&edit.from) && !is_folder(&edit.to));
    let mut kept = Vec::new();
    for (path, makes_way) in
        going.map(|edit| (edit.path.clone(), edit.to.is_some())).collect::<Vec<_>>()
    {
        let names = root.descend(&path).and_then(|dir| dir.names()).at(&path)?;
        if names
            .iter()
            .all(|name| edits.get(&path.join(name)).is_some_and(|edit| edit.to.is_none()))
        {
            continue;
        }
        edits.remove(&path);
        if makes_way {
            conflicts.push(Conflict { path, reason: Reason::NotEmpty })
        } else {
            kept.push(path)
        }
    }
    Ok(kept)
}

/// Opens read-only folders, removes from the bottom up, creates from the top down, then sets folders' modes.
fn order(
    edits: &BTreeMap<TreePath, Edit>,
    parents: &BTreeMap<TreePath, u32>,
) -> Vec<(TreePath, Op)> {
    let mut ops = Vec::new();
    // For each folder, its mode while the work goes on and its mode at the end.
    let mut modes = BTreeMap::new();
    for (path, &mode) in parents.iter().filter(|(_, mode)| *mode & OWNER != OWNER) {
        ops.push((path.clone(), Op::SetMode { old: mode, new: mode | OWNER }));
        modes.insert(path, (mode | OWNER, mode));
    }
    for (path, edit) in edits.iter().rev() {
        match &edit.from {
            Some(old) if old.node.is_folder() && !is_folder(&edit.to) => {
                ops.push((path.clone(), Op::RemoveFolder(old.clone())));
                modes.remove(path);
            }
            Some(old) if !old.node.is_folder() && (edit.to.is_none() || is_folder(&edit.to)) => {
                ops.push((path.clone(), Op::Remove(old.clone())));
            }
            _ => {}
        }
    }
    for (path, edit) in edits {
        let Some(new) = edit.to.clone() else { continue };
        match (node(&edit.from), &new.node) {
            (Some(&Node::Folder { mode: old }), &Node::Folder { mode }) => {
                modes.entry(path).or_insert((old, old)).1 = mode
            }
            (_, &Node::Folder { mode }) => {
                modes.insert(path, (mode | OWNER, mode));
                ops.push((path.clone(), Op::MakeFolder(new)));
            }
            _ => ops.push((
                path.clone(),
                Op::Put { old: edit.from.clone().filter(|old| !old.node.is_folder()), new },
            )),
        }
    }
    let changed = modes.into_iter().rev().filter(|(_, (old, new))| old != new);
    ops.extend(changed.map(|(path, (old, new))| (path.clone(), Op::SetMode { old, new })));
    ops
}
