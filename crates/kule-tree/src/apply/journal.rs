//! Carrying out planned operations, and taking them back.
//!
//! Whatever is replaced waits in the staging folder until [`Journal::clear`]. So reverting takes
//! only renames: it works on a full disk, and brings back the very files that were there.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use rayon::prelude::*;
use rustix::fs::RenameFlags;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::plan::Op;
use super::stage::{Stage, inherited_owner, set_owner};
use super::{Conflict, Conflicts, Edit, Reason, STAGING, Saved, waiting_on_disk};
use crate::context::present;
use crate::os::MANY_SYNCS;
use crate::{At, Contents, Dir, Node, TreePath, View, remove_tree};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    pub(super) id: String,
    pub(super) ops: Vec<(TreePath, Op)>,
    pub(super) edits: Vec<Edit>,
    pub(super) kept: Vec<TreePath>,
}

/// Appears in the staging folder when all is staged, before the first operation.
const READY: &[u8] = b"ready";

/// The names that one operation has in the staging folder.
struct Slot<'a> {
    staging: &'a Dir,
    /// Holds the new entry, and after an exchange the old one.
    staged: Vec<u8>,
    /// Holds an old entry that was moved out of the way.
    aside: Vec<u8>,
}

impl Journal {
    /// What applying this does, in path order.
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// Folders that were to be removed, and stay for what else they hold.
    pub fn kept(&self) -> &[TreePath] {
        &self.kept
    }

    /// Applies every operation. After an error or a conflict, the caller reverts.
    pub fn apply(&self, root: &Dir, contents: Contents<'_>, durable: bool) -> Conflicts<()> {
        if self.ops.is_empty() {
            return Ok(Ok(()));
        }
        let staging =
            root.create_dir(&self.staging()).at("cannot write in the top of the folder")?;
        let is_large = self.ops.len() > MANY_SYNCS;
        let stage = Stage { root, staging: &staging, contents, durable: durable && !is_large };
        waiting_on_disk(self.ops.len(), || {
            self.ops.par_iter().enumerate().try_for_each(|(number, (path, op))| match op {
                Op::Put { old, new } => {
                    stage.write(&Slot::new(&staging, number).staged, path, old.as_ref(), new)
                }
                _ => Ok(()),
            })
        })?;
        if durable && is_large {
            crate::sync_disk(&staging)?;
        }
        staging.create_file(READY, 0o600)?;
        if durable {
            staging.sync().and_then(|()| root.sync())?;
        }

        for (number, (path, op)) in self.ops.iter().enumerate() {
            let done = root
                .descend(&path.parent())
                .and_then(|parent| perform(root, &parent, path, op, &Slot::new(&staging, number)));
            match done {
                Ok(()) => {}
                Err(error) if is_interference(&error) => return Ok(Err(vec![changed(path)])),
                Err(error) => return Err(error).at(path),
            }
        }
        // An editor can save between the check and the rename, so look at what was really displaced.
        let displaced =
            self.ops.par_iter().enumerate().filter_map(|(number, (path, op))| match op {
                Op::Remove(old) | Op::Put { old: Some(old), .. } => {
                    Some((path, old, Slot::new(&staging, number)))
                }
                _ => None,
            });
        let check = |(path, old, slot): (&TreePath, &Saved, Slot<'_>)| match slot.displaced() {
            Ok(found) => (found.as_ref() != Some(&old.node)).then(|| Ok(changed(path))),
            Err(error) => Some(Err(error).at(path)),
        };
        let conflicts: Vec<Conflict> = displaced.filter_map(check).collect::<io::Result<_>>()?;
        if !conflicts.is_empty() {
            return Ok(Err(conflicts));
        }
        self.restore_folder_times(root)?;
        if durable { self.sync_folders(root) } else { Ok(()) }.map(Ok)
    }

    /// Replaces a file once more, between applying and clearing. Nothing records this, so either version must do.
    /// One that is no longer `old` stays.
    pub fn amend(
        &self,
        root: &Dir,
        path: &TreePath,
        old: &Saved,
        new: &Saved,
        contents: Contents<'_>,
    ) -> io::Result<()> {
        let (staging, parent) = (root.enter(&self.staging())?, root.descend(&path.parent())?);
        let slot = Slot::new(&staging, self.ops.len());
        Stage { root, staging: &staging, contents, durable: true }.write(
            &slot.staged,
            path,
            Some(old),
            new,
        )?;
        if View::plain(parent.clone()).hashed(path.name())?.as_ref() == Some(&old.node) {
            exchange(&slot, &parent, path.name())?;
            if !slot.displaced().is_ok_and(|found| found.as_ref() == Some(&old.node)) {
                exchange(&slot, &parent, path.name())?;
            }
        }
        remove_tree(&staging, &slot.staged)
    }

    /// Takes back as much as was applied, however far that got. Returns the paths that someone
    /// has changed since, which are left as they are.
    pub fn revert(&self, root: &Dir) -> io::Result<Vec<TreePath>> {
        let Some(staging) = present(root.enter(&self.staging()))? else { return Ok(Vec::new()) };
        let begun = if staging.stat(READY)?.is_some() { &self.ops[..] } else { &[] };
        let mut left = Vec::new();
        for (number, (path, op)) in begun.iter().enumerate().rev() {
            let slot = Slot::new(&staging, number);
            let undone = match present(root.descend(&path.parent())).at(path)? {
                Some(parent) => take_back(&parent, path, op, &slot).at(path)?,
                None => staging.stat(&slot.aside)?.is_none(),
            };
            if !undone {
                left.push(path.clone());
            }
        }
        self.sync_folders(root)?;
        self.clear(root)?;
        Ok(left)
    }

    /// Removes the staging folder. After this there is no reverting.
    pub fn clear(&self, root: &Dir) -> io::Result<()> {
        // Freeing a file's blocks can wait for the disk.
        waiting_on_disk(self.ops.len() / 8, || remove_tree(root, &self.staging()))
    }

    fn staging(&self) -> Vec<u8> {
        format!("{STAGING}{}", self.id).into_bytes()
    }

    fn restore_folder_times(&self, root: &Dir) -> io::Result<()> {
        self.edits.iter().try_for_each(|edit| match &edit.to {
            Some(Saved { node: Node::Folder { .. }, mtime: Some(mtime), .. }) => {
                root.descend(&edit.path).and_then(|dir| dir.set_mtime(*mtime)).at(&edit.path)
            }
            _ => Ok(()),
        })
    }

    fn sync_folders(&self, root: &Dir) -> io::Result<()> {
        let folder = |(path, op): &(TreePath, Op)| {
            if matches!(op, Op::SetMode { .. }) { path.clone() } else { path.parent() }
        };
        let folders: BTreeSet<TreePath> = self.ops.iter().map(folder).collect();
        waiting_on_disk(folders.len(), || {
            folders.par_iter().try_for_each(|path| {
                present(root.descend(path).and_then(|dir| dir.sync())).map(drop).at(path)
            })
        })
    }
}

fn perform(root: &Dir, parent: &Dir, path: &TreePath, op: &Op, slot: &Slot<'_>) -> io::Result<()> {
    let name = path.name();
    match op {
        Op::Remove(_) => rename_new(parent, name, slot.staging, &slot.aside),
        Op::RemoveFolder(_) => parent.remove_dir(name),
        Op::MakeFolder(new) => make_folder(
            parent,
            name,
            new,
            new.owner.map_or_else(|| inherited_owner(root, path), Ok)?,
        ),
        Op::Put { old: None, .. } => rename_new(slot.staging, &slot.staged, parent, name),
        Op::Put { old: Some(_), .. } => match exchange(slot, parent, name) {
            // Network file systems cannot exchange.
            Err(Errno::INVAL | Errno::NOTSUP) => {
                rename_new(parent, name, slot.staging, &slot.aside)?;
                rename_new(slot.staging, &slot.staged, parent, name)
            }
            result => Ok(result?),
        },
        Op::SetMode { new, .. } => root.descend(path)?.set_mode(*new),
    }
}

/// Undoes one operation if it was done. Returns false if someone else's change is in the way.
fn take_back(parent: &Dir, path: &TreePath, op: &Op, slot: &Slot<'_>) -> io::Result<bool> {
    let name = path.name();
    let (tree, staging) = (View::plain(parent.clone()), View::plain(slot.staging.clone()));
    let undone = match op {
        Op::Remove(_) => slot.put_back(parent, name),
        Op::RemoveFolder(_) | Op::MakeFolder(_)
            if parent.stat(name)?.is_some_and(|found| found.kind != crate::Kind::Folder) =>
        {
            return Ok(matches!(op, Op::MakeFolder(_)));
        }
        Op::RemoveFolder(old) => match parent.stat(name)? {
            Some(_) => Ok(()),
            None => make_folder(parent, name, old, old.owner.unwrap_or_default()),
        },
        Op::MakeFolder(_) => present(parent.remove_dir(name)).map(drop),
        Op::Put { old, new } => {
            let (staged, found) = (staging.hashed(&slot.staged)?, tree.hashed(name)?);
            let is_aside = slot.staging.stat(&slot.aside)?.is_some();
            match (staged, found.as_ref() == Some(&new.node)) {
                (Some(staged), true) if old.is_some() && staged != new.node => {
                    Ok(exchange(slot, parent, name)?)
                }
                // The new entry is in place. It goes back to its slot, so that a second revert leaves the path alone.
                (None, true) => rename_new(parent, name, slot.staging, &slot.staged)
                    .and_then(|()| slot.put_back(parent, name)),
                _ if is_aside => slot.put_back(parent, name),
                _ => {
                    return Ok(found.as_ref() == old.as_ref().map(|old| &old.node)
                        || is_folder(&found, old));
                }
            }
        }
        Op::SetMode { old, new } => {
            match present(if path.is_root() { Ok(parent.clone()) } else { parent.enter(name) })? {
                Some(dir) if dir.own_stat()?.mode == *new => dir.set_mode(*old),
                _ => Ok(()),
            }
        }
    };
    match undone {
        Err(error) if is_interference(&error) => Ok(false),
        result => result.map(|()| true),
    }
}

/// A file was to take a folder's place, and the folder is still there.
fn is_folder(found: &Option<Node>, old: &Option<Saved>) -> bool {
    old.is_none() && found.as_ref().is_some_and(Node::is_folder)
}

fn make_folder(parent: &Dir, name: &[u8], folder: &Saved, owner: (u32, u32)) -> io::Result<()> {
    let dir = parent.create_dir(name)?;
    set_owner(parent, name, owner);
    dir.set_mode(folder.node.mode().unwrap_or_default() | 0o700)
}

impl<'a> Slot<'a> {
    fn new(staging: &'a Dir, number: usize) -> Self {
        Self {
            staging,
            staged: format!("{number}").into_bytes(),
            aside: format!("{number}.old").into_bytes(),
        }
    }

    fn displaced(&self) -> io::Result<Option<Node>> {
        let staging = View::plain(self.staging.clone());
        staging
            .hashed(&self.staged)?
            .map_or_else(|| staging.hashed(&self.aside), |node| Ok(Some(node)))
    }

    fn put_back(&self, parent: &Dir, name: &[u8]) -> io::Result<()> {
        self.staging
            .stat(&self.aside)?
            .map_or(Ok(()), |_| rename_new(self.staging, &self.aside, parent, name))
    }
}

fn exchange(slot: &Slot<'_>, parent: &Dir, name: &[u8]) -> rustix::io::Result<()> {
    rustix::fs::renameat_with(slot.staging, &slot.staged[..], parent, name, RenameFlags::EXCHANGE)
}

/// Renames without replacing anything.
fn rename_new(from: &Dir, old: &[u8], to: &Dir, new: &[u8]) -> io::Result<()> {
    match rustix::fs::renameat_with(from, old, to, new, RenameFlags::NOREPLACE) {
        // The kernel has checked that the name is free; a network file system just cannot promise it.
        Err(Errno::INVAL) => Ok(rustix::fs::renameat(from, old, to, new)?),
        // macOS has not.
        Err(Errno::NOTSUP) if to.stat(new)?.is_none() => {
            Ok(rustix::fs::renameat(from, old, to, new)?)
        }
        result => Ok(result?),
    }
}

/// Whether an operation failed because the tree is no longer as it was checked.
fn is_interference(error: &io::Error) -> bool {
    use ErrorKind::{AlreadyExists, DirectoryNotEmpty, NotADirectory, NotFound};
    matches!(error.kind(), AlreadyExists | DirectoryNotEmpty | NotADirectory | NotFound)
}

fn changed(path: &TreePath) -> Conflict {
    Conflict { path: path.clone(), reason: Reason::Changed }
}
