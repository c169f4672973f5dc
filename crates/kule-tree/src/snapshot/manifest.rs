//! The record of what a layer holds, and of how each entry looked in the workspace.

use std::io;
use std::path::Path;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::{Hash, Kind, Listing, Stat, Time, TreePath, read_sealed, write_sealed};

#[derive(Deserialize)]
pub(super) struct Manifest {
    pub(super) boot: String,
    pub(super) entries: Vec<Entry>,
}

/// Entries are sorted by name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) name: BString,
    pub(super) stat: Stat,
    pub(super) state: State,
    /// Whether the full layer has something of this name, which a delta must hide.
    pub(super) shadows: bool,
    /// Whether `stat` could stay the same through a write, so that only content tells. A folder's content is its names.
    pub(super) racy: bool,
    /// The inode and change time of a file's copy.
    pub(super) copy: (u64, Time),
    /// The hashes of a restamped index, as the workspace had it and as it was written.
    pub(super) restamped: Option<Box<(Hash, Hash)>>,
    pub(super) children: Vec<Entry>,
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
    Skipped,
    BigCache,
}

const FILE: &str = "manifest";

/// `None` if the manifest is missing or damaged.
pub(super) fn read(layer: &Path) -> Option<Manifest> {
    read_sealed(&layer.join(FILE))
}

pub(super) fn write(layer: &Path, boot: &str, entries: &[Entry]) -> io::Result<()> {
    write_sealed(&layer.join(FILE), &(boot, entries))
}

impl Entry {
    pub(super) fn is(&self, kind: Kind) -> bool {
        self.state == State::Present && self.stat.kind == kind
    }

    /// Whether `old`'s copy will do for this entry too.
    pub(super) fn can_share(&self, old: &Self) -> bool {
        old.is(Kind::File) && !old.racy && self.stat.unchanged_since(&old.stat)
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

/// The topmost entry of each name in two stacked folders, with what it holds in each layer.
fn stacked<'a>(
    above: &'a [Entry],
    below: &'a [Entry],
) -> impl Iterator<Item = (&'a Entry, (&'a [Entry], &'a [Entry]))> {
    let uncovered = below.iter().filter(|entry| find(above, &entry.name).is_none());
    let upper = above.iter().map(|entry| (entry, inside(Some(entry), find(below, &entry.name))));
    upper.chain(uncovered.map(|entry| (entry, inside(None, Some(entry)))))
}

/// What two stacked layers show, as the entries of one that is yet to be written.
pub(super) fn flatten(above: &[Entry], below: &[Entry]) -> Vec<Entry> {
    let present = stacked(above, below).filter(|(entry, _)| entry.state == State::Present);
    let fresh = |(entry, (above, below)): (&Entry, _)| Entry {
        name: entry.name.clone(),
        shadows: false,
        restamped: None,
        children: flatten(above, below),
        ..*entry
    };
    let mut entries: Vec<Entry> = present.map(fresh).collect();
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    entries
}

pub(super) fn left_out(above: &[Entry], below: &[Entry]) -> Vec<LeftOut> {
    fn collect(above: &[Entry], below: &[Entry], folder: &TreePath, found: &mut Vec<LeftOut>) {
        for (entry, (above, below)) in stacked(above, below) {
            match entry.state {
                State::LeftOut(why) => found.push(LeftOut { path: folder.join(&entry.name), why }),
                _ if entry.is(Kind::Folder) => {
                    collect(above, below, &folder.join(&entry.name), found)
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

pub(super) fn list(entries: &[Entry], listing: &mut Listing) {
    entries.iter().for_each(|entry| list(&entry.children, listing.add_name(&entry.name)));
}

/// The disk space that copying `entries` takes, less what they share with the previous delta.
pub(super) fn space(entries: &[Entry], previous: &[Entry]) -> u64 {
    let one = |entry: &Entry| match find(previous, &entry.name) {
        Some(old) if entry.can_share(old) => 0,
        _ if entry.state != State::Present => 0,
        old => entry.stat.allocated + space(&entry.children, old.map_or(&[], |old| &old.children)),
    };
    entries.iter().map(one).sum()
}
