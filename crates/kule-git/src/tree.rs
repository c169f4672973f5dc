//! Trees: what commits and the index hold.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};

use bstr::{BString, ByteSlice};
use gix::objs::{Kind, TreeRef};
use kule_tree::{MAX_TEXT, Node, Text, TreePath, View};
use serde::{Deserialize, Serialize};

use crate::{Id, Objects, damaged};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    pub mode: u32,
    pub id: Id,
}

/// A path that a commit or the index changes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Held {
    pub path: TreePath,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

const FOLDER: u32 = 0o040_000;
const SYMLINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;

impl Entry {
    pub fn is_executable(&self) -> bool {
        self.mode == 0o100_755
    }

    pub fn is_symlink(&self) -> bool {
        self.mode == SYMLINK
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    /// Its object and whether that is a blob, unless it belongs to another repository.
    pub(crate) fn object(self) -> Option<(Id, bool)> {
        (!self.is_submodule()).then_some((self.id, self.mode != FOLDER))
    }

    /// The mode that git gives a node, if it keeps such things.
    pub fn mode_of(node: &Node) -> Option<u32> {
        match node {
            Node::File { mode, .. } => Some(if mode & 0o100 == 0 { 0o100_644 } else { 0o100_755 }),
            Node::Symlink { .. } => Some(SYMLINK),
            _ => None,
        }
    }
}

impl Held {
    /// Whether the work tree has at this path just what is held, but for the line ends that git may convert.
    pub fn is_in(&self, work_tree: &View) -> io::Result<bool> {
        let folder = work_tree.descend(&self.path.parent())?;
        let node = folder.hashed(self.path.name())?.filter(|node| !node.is_folder());
        let (Some(node), Some(entry)) = (&node, self.new) else {
            return Ok(node.is_none() && self.new.is_none());
        };
        let hash = entry.id.0.kind();
        let id = match (node, folder.open(self.path.name())?) {
            (Node::File { size, .. }, Some(file)) => blob_id(hash, file, *size)?,
            (Node::Symlink { target }, _) => blob_id(hash, &target[..], target.len() as u64)?,
            _ => return Ok(false),
        };
        let with_plain_ends = || {
            let text = folder.read(self.path.name(), MAX_TEXT).ok()??;
            let text = (!text.contains(&0)).then(|| text.replace("\r\n", "\n"))?;
            blob_id(hash, &text[..], text.len() as u64).ok()
        };
        Ok(Entry::mode_of(node) == Some(entry.mode)
            && (id == entry.id || with_plain_ends() == Some(entry.id)))
    }
}

pub(crate) fn blob_id(hash: gix::hash::Kind, mut content: impl Read, size: u64) -> io::Result<Id> {
    gix::objs::compute_stream_hash(
        hash,
        Kind::Blob,
        &mut content,
        size,
        &mut gix::progress::Discard,
        || false,
    )
    .map(Id)
    .map_err(damaged)
}

/// A path that git would agree to check out.
pub fn safe_path(path: &[u8]) -> Option<TreePath> {
    let options = gix::validate::path::component::Options {
        protect_windows: false,
        protect_hfs: true,
        protect_ntfs: true,
    };
    TreePath::new(path).filter(|path| {
        !path.is_root()
            && path
                .components()
                .all(|name| gix::validate::path::component(name.as_bstr(), None, options).is_ok())
    })
}

impl Objects {
    pub(crate) fn tree(&self, id: Id) -> io::Result<BTreeMap<BString, Entry>> {
        let bad = || damaged(format!("tree {} is malformed", id.short()));
        let (Kind::Tree, data) = self.read(id)? else { return Err(bad()) };
        let tree = TreeRef::from_bytes(&data, self.hash).map_err(|_| bad())?;
        let entry = |entry: &gix::objs::tree::EntryRef<'_>| {
            (
                entry.filename.into(),
                Entry { mode: entry.mode.value().into(), id: Id(entry.oid.into()) },
            )
        };
        let entries: BTreeMap<BString, Entry> = tree.entries.iter().map(entry).collect();
        let is_sound = entries.len() == tree.entries.len()
            && tree.entries.is_sorted()
            && entries.keys().all(|name| !name.contains(&b'/') && safe_path(name).is_some());
        if is_sound { Ok(entries) } else { Err(bad()) }
    }

    /// The content of a file that a commit or the index holds, unless it is too large to be text.
    pub fn text(&self, entry: Entry) -> io::Result<Option<Text>> {
        let Some((id, true)) = entry.object() else { return Ok(None) };
        if self.size(id).is_some_and(|size| size > MAX_TEXT) {
            return Ok(None);
        }
        Ok(Some(Text(self.read(id)?.1)).filter(|text| text.0.len() as u64 <= MAX_TEXT))
    }

    /// What a commit has at each of `paths`.
    pub fn entries_in(&self, commit: Id, paths: &[TreePath]) -> io::Result<Vec<Option<Entry>>> {
        let (top, mut trees) =
            (Entry { mode: FOLDER, id: self.commit(commit)?.tree }, BTreeMap::new());
        let mut find = |path: &TreePath| {
            let mut found = Some(top);
            for name in path.components() {
                let Some(Entry { mode: FOLDER, id }) = found else { return Ok(None) };
                found = match trees.entry(id) {
                    std::collections::btree_map::Entry::Vacant(slot) => slot.insert(self.tree(id)?),
                    std::collections::btree_map::Entry::Occupied(slot) => slot.into_mut(),
                }
                .get(name.as_bstr())
                .copied();
            }
            Ok(found.filter(|entry| entry.mode != FOLDER))
        };
        paths.iter().map(&mut find).collect()
    }

    /// Adds the paths where `new` differs from each of its `parents`. Returns false when `budget` runs out.
    pub(crate) fn diff(
        &self,
        folder: &TreePath,
        parents: &[Option<Id>],
        new: Option<Id>,
        held: &mut BTreeSet<Held>,
        budget: &mut usize,
    ) -> io::Result<bool> {
        if parents.contains(&new) {
            return Ok(true);
        }
        let read = |tree: &Option<Id>| tree.map_or_else(|| Ok(BTreeMap::new()), |id| self.tree(id));
        let (parents, new) =
            (parents.iter().map(read).collect::<io::Result<Vec<_>>>()?, read(&new)?);
        let names: BTreeSet<&BString> =
            new.keys().chain(parents.iter().flat_map(BTreeMap::keys)).collect();
        *budget = budget.saturating_sub(names.len());
        if *budget == 0 || folder.components().count() > 100 {
            return Ok(false);
        }
        for name in names {
            let file = |tree: &BTreeMap<BString, Entry>| {
                tree.get(name).copied().filter(|entry| entry.mode != FOLDER)
            };
            let inner = |tree: &BTreeMap<BString, Entry>| {
                tree.get(name).filter(|entry| entry.mode == FOLDER).map(|entry| entry.id)
            };
            if parents.iter().all(|parent| file(parent) != file(&new)) {
                held.insert(Held {
                    path: folder.join(name),
                    old: parents.first().and_then(file),
                    new: file(&new),
                });
            }
            if !self.diff(
                &folder.join(name),
                &parents.iter().map(inner).collect::<Vec<_>>(),
                inner(&new),
                held,
                budget,
            )? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
