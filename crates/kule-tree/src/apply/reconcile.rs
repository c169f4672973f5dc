//! Holding wanted edits against what a tree has now.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use itertools::Itertools;

use super::{Conflict, Edit, Reason, Saved, is_folder, node};
use crate::merge::{Labels, Merged, merge};
use crate::{Contents, Cursor, Hashes, Item, Node, Text, TreePath, View};

/// What to do where the tree has something other than an edit starts from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clash {
    /// Merge text if that is clean.
    Merge,
    /// Merge text, with markers if need be.
    Mark(Labels),
    Overwrite,
    Refuse,
}

#[derive(Debug, Default)]
pub struct Reconciled {
    /// The edits still to be made, each starting from exactly what is there.
    pub edits: Vec<Edit>,
    pub conflicts: Vec<Conflict>,
    /// Paths whose edit combines both sides.
    pub merged: Vec<TreePath>,
    /// Those of `merged` that hold conflict markers.
    pub marked: Vec<TreePath>,
}

/// Reads a tree to fit edits to it.
#[derive(Clone, Copy)]
pub struct Reconciler<'a> {
    pub tree: &'a View,
    pub contents: Contents<'a>,
    /// With these, files are only hashed. Without, each that an edit would replace is stored.
    pub trial: Option<&'a Hashes>,
    pub clash: Clash,
    /// Gives the way to merge a file that must never hold markers.
    pub merger: fn(&TreePath) -> Option<Merger>,
}

/// Merges the base and two sides whose lines conflict. `None` is a conflict.
pub type Merger = fn(&Text, &Text, &Text) -> Option<Vec<u8>>;

enum Fit {
    Done,
    Edit(Edit),
    Merged { edit: Edit, marked: bool },
    Conflict,
}

impl Reconciler<'_> {
    pub fn reconcile(&self, wanted: &[Edit]) -> io::Result<Reconciled> {
        let fits = crate::try_map_with(
            wanted,
            || Cursor::new(self.tree),
            |cursor, edit| self.fit(cursor.folder_of(&edit.path)?, edit),
        )?;
        let mut result = Reconciled::default();
        for (Edit { path, .. }, fit) in wanted.iter().zip(fits) {
            match fit {
                Fit::Done => {}
                Fit::Edit(edit) => result.edits.push(edit),
                Fit::Merged { edit, marked } => {
                    result.merged.push(path.clone());
                    result.marked.extend(marked.then(|| path.clone()));
                    result
                        .edits
                        .extend(Some(edit).filter(|edit| node(&edit.from) != node(&edit.to)));
                }
                Fit::Conflict => {
                    result.conflicts.push(Conflict { path: path.clone(), reason: Reason::Changed })
                }
            }
        }
        self.add_folders(&mut result)?;
        Ok(result)
    }

    fn fit(&self, folder: &View, edit: &Edit) -> io::Result<Fit> {
        let read = |trial| self.read(folder, edit.path.name(), trial);
        let found = read(self.trial)?;
        let direct = |found| Fit::Edit(Edit { from: found, ..edit.clone() });
        Ok(match (node(&edit.from), node(&edit.to), node(&found)) {
            (_, to, now) if now == to => Fit::Done,
            (from, _, now) if now == from || self.clash == Clash::Overwrite => direct(found),
            // A folder's mode is not worth a conflict, unless both sides set it.
            (from, Some(Node::Folder { .. }), Some(Node::Folder { .. }))
                if !from.is_some_and(Node::is_folder) =>
            {
                Fit::Done
            }
            (Some(Node::Folder { .. }), None, Some(Node::Folder { .. })) => direct(found),
            (None | Some(Node::File { .. }), Some(Node::File { .. }), Some(Node::File { .. }))
                if self.clash != Clash::Refuse =>
            {
                self.merge(edit, if self.trial.is_some() { read(None)? } else { found })?
            }
            _ => Fit::Conflict,
        })
    }

    fn merge(&self, edit: &Edit, found: Option<Saved>) -> io::Result<Fit> {
        let (base, Some(wanted @ Node::File { .. }), Some(now @ Node::File { .. })) =
            (node(&edit.from), node(&edit.to), node(&found))
        else {
            return Ok(Fit::Conflict);
        };
        let base_mode = base.and_then(Node::mode);
        let mode = match (wanted.mode(), now.mode()) {
            (wanted, Some(mode)) if wanted == base_mode || wanted == Some(mode) => mode,
            (Some(mode), now) if now == base_mode || base.is_none() => mode,
            _ => return Ok(Fit::Conflict),
        };
        let content = |node: &Node| match *node {
            Node::File { size, hash, .. } => Node::File { mode, size, hash },
            _ => node.clone(),
        };
        let base_hash = base.and_then(Node::hash);
        let (to, marked) = if wanted.hash() == base_hash || wanted.hash() == now.hash() {
            (content(now), false)
        } else if now.hash() == base_hash {
            (content(wanted), false)
        } else {
            let text = |node| Text::of(self.contents, &edit.path, node);
            let (Some(base), Some(now), Some(wanted)) =
                (text(base)?, text(Some(now))?, text(Some(wanted))?)
            else {
                return Ok(Fit::Conflict);
            };
            let labels = if let Clash::Mark(labels) = self.clash { Some(labels) } else { None };
            let (text, marked) = match (
                merge(&base, &now, &wanted, labels.unwrap_or_default()),
                (self.merger)(&edit.path),
            ) {
                (Merged { text, marked: false }, _) => (Some(text), false),
                (_, Some(merger)) => (merger(&base, &now, &wanted), false),
                (Merged { text, .. }, None) => (labels.map(|_| text), true),
            };
            let Some(text) = text else { return Ok(Fit::Conflict) };
            (self.contents.blobs.put_file(&text, mode)?, marked)
        };
        Ok(Fit::Merged {
            edit: Edit { path: edit.path.clone(), from: found, to: Some(to.into()) },
            marked,
        })
    }

    /// Brings back the folders that the edits write in, where the tree has lost them.
    fn add_folders(&self, result: &mut Reconciled) -> io::Result<()> {
        let edited: BTreeMap<TreePath, usize> =
            result.edits.iter().map(|edit| edit.path.clone()).zip(0..).collect();
        let written = result.edits.iter().filter(|edit| edit.to.is_some() && edit.from.is_none());
        let one_in_each = written.dedup_by(|one, next| one.path.parent() == next.path.parent());
        let needed: BTreeSet<TreePath> =
            one_in_each.flat_map(|edit| edit.path.ancestors()).collect();
        for path in needed {
            let folder = || io::Result::Ok(Some(self.folder_at(&path)?.into()));
            match edited.get(&path).map(|&at| &mut result.edits[at]) {
                Some(edit) if is_folder(&edit.to) => continue,
                // A file that goes makes way for the folder.
                Some(edit) if edit.to.is_none() && !is_folder(&edit.from) => {
                    edit.to = folder()?;
                    continue;
                }
                _ => {}
            }
            match self.tree.descend(&path.parent())?.kind(path.name())? {
                Some(crate::Kind::Folder) if !edited.contains_key(&path) => {}
                None => result.edits.push(Edit { to: folder()?, path, from: None }),
                Some(_) if result.conflicts.iter().any(|conflict| conflict.path == path) => {}
                Some(_) => result.conflicts.push(Conflict { path, reason: Reason::NoFolder }),
            }
        }
        Ok(())
    }

    /// A new folder takes after the nearest one above it, so that a group that shares that one shares this.
    fn folder_at(&self, path: &TreePath) -> io::Result<Node> {
        for above in path.ancestors() {
            if let Some(Node::Folder { mode }) =
                self.tree.descend(&above.parent())?.hashed(above.name())?
            {
                return Ok(Node::Folder { mode: mode | 0o700 });
            }
        }
        Ok(Node::Folder { mode: 0o755 })
    }

    fn read(
        &self,
        folder: &View,
        name: &[u8],
        trial: Option<&Hashes>,
    ) -> io::Result<Option<Saved>> {
        let Some(item) = folder.item(name)? else { return Ok(None) };
        let node = match trial {
            Some(hashes) => hashes.node(folder, name, &item, None)?,
            None => folder.node(name, &item, |file, _| self.contents.blobs.put(file))?,
        };
        Ok(node.map(|node| match item {
            Item::OnDisk(_, stat) => {
                Saved { node, mtime: Some(stat.mtime), owner: Some((stat.uid, stat.gid)) }
            }
            Item::Overridden(_) => node.into(),
        }))
    }
}
