//! The record of what a layer holds, and of how each entry looked in the workspace.

use std::fs;
use std::io;
use std::path::Path;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::{At, Hash, Kind, Stat, Time, TreePath};

#[derive(Deserialize)]
pub(super) struct Manifest {
    pub(super) boot: String,
    pub(super) entries: Vec<Entry>,
}

/// Entries are sorted by name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) name: BString,
    pub(super) stat: Stat,
    pub(super) state: State,
    /// Whether the full layer has something of this name, which a delta must hide.
    pub(super) shadows: bool,
    /// Whether `stat` could stay the same through a write, so that only content tells.
    pub(super) racy: bool,
    /// The inode and change time of a file's copy.
    pub(super) copy: (u64, Time),
    /// The hashes of a restamped index, as the workspace had it and as it was written.
    pub(super) restamped: Option<Box<(Hash, Hash)>>,
    pub(crate) children: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum State {
    Present,
    Gone,
    LeftOut(Why),
}

/// Something in the workspace that its tasks do not see.
#[derive(Clone, Debug, PartialEq)]
pub struct LeftOut {
    pub path: TreePath,
    pub why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Why {
    Special,
    Unreadable,
    Mount,
}

const FILE: &str = "manifest";

/// `None` if the manifest is missing or damaged.
pub(super) fn read(layer: &Path) -> Option<Manifest> {
    let bytes = fs::read(layer.join(FILE)).ok()?;
    let (body, sum) = bytes.split_last_chunk()?;
    (Hash(*sum) == Hash::of(body)).then(|| postcard::from_bytes(body).ok())?
}

pub(super) fn write(layer: &Path, boot: &str, entries: &[Entry]) -> io::Result<()> {
    let mut bytes = postcard::to_stdvec(&(boot, entries)).map_err(io::Error::other)?;
    bytes.extend(Hash::of(&bytes).0);
    fs::write(layer.join(FILE), bytes).at(layer.display())
}

impl Entry {
    pub(super) fn is(&self, kind: Kind) -> bool {
        self.state == State::Present && self.stat.kind == kind
    }
}

pub(super) fn find<'a>(entries: &'a [Entry], name: &[u8]) -> Option<&'a Entry> {
    entries.binary_search_by(|entry| entry.name[..].cmp(name)).ok().map(|at| &entries[at])
}

pub(super) fn count(entries: &[Entry]) -> usize {
    entries.iter().map(|entry| 1 + count(&entry.children)).sum()
}

/// The entry at `path` in a layer stacked on another.
pub(super) fn lookup<'a>(
    mut above: &'a [Entry],
    mut below: &'a [Entry],
    path: &TreePath,
) -> Option<&'a Entry> {
    let mut entry = None;
    for name in path.components() {
        let (upper, lower) = (find(above, name), find(below, name));
        entry = upper.or(lower);
        (above, below) = inside(upper, lower);
    }
    entry
}

/// What two stacked entries of one name hold.
fn inside<'a>(upper: Option<&'a Entry>, lower: Option<&'a Entry>) -> (&'a [Entry], &'a [Entry]) {
    let children = |entry: Option<&'a Entry>| entry.map_or(&[][..], |entry| &entry.children);
    (children(upper), children(lower.filter(|_| upper.is_none_or(|upper| upper.is(Kind::Folder)))))
}

pub(super) fn left_out(above: &[Entry], below: &[Entry]) -> Vec<LeftOut> {
    fn collect(above: &[Entry], below: &[Entry], folder: &TreePath, found: &mut Vec<LeftOut>) {
        let uncovered = below
            .iter()
            .filter(|entry| find(above, &entry.name).is_none())
            .map(|entry| (None, Some(entry)));
        for (upper, lower) in
            above.iter().map(|entry| (Some(entry), find(below, &entry.name))).chain(uncovered)
        {
            match upper.or(lower) {
                Some(Entry { state: State::LeftOut(why), name, .. }) => {
                    found.push(LeftOut { path: folder.join(name), why: *why });
                }
                Some(entry) if entry.is(Kind::Folder) => {
                    let (above, below) = inside(upper, lower);
                    collect(above, below, &folder.join(&entry.name), found);
                }
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    collect(above, below, &TreePath::root(), &mut found);
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}
