//! The index, by its entries.

use std::collections::BTreeMap;
use std::io;

use bstr::{BStr, BString, ByteSlice};
use gix::hash::Kind;
use gix::index::entry::{Flags, Mode, Stat};
use gix::index::{File, State, decode, write};
use kule_tree::View;
use serde::{Deserialize, Serialize};

use crate::{Entry, Id, MAX_FILE, damaged, guarded};

/// One path whose entries differ. A path in conflict has several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restaged {
    pub path: BString,
    pub(crate) old: Vec<Staged>,
    pub(crate) new: Vec<Staged>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Staged {
    pub(crate) entry: Entry,
    flags: u32,
}

/// The flags that mean something, as against those that only record how the file was read.
const MEANINGFUL: Flags = Flags::STAGE_MASK
    .union(Flags::ASSUME_VALID)
    .union(Flags::INTENT_TO_ADD)
    .union(Flags::SKIP_WORKTREE);

impl Restaged {
    /// What is staged now, with `None` for a removal. Nothing for a conflict, or an entry with a flag that hides changes.
    pub fn plain(&self) -> Option<Option<Entry>> {
        match self.new[..] {
            [] => Some(None),
            [Staged { entry, flags: 0 }] => Some(Some(entry)),
            _ => None,
        }
    }

    pub fn before(&self) -> Option<Entry> {
        self.old.first().map(|staged| staged.entry)
    }

    /// Makes this start from where `other`, a change to the same path, ends. False if they agree, or it is not plain.
    pub fn supersede(&mut self, other: &Self) -> bool {
        let clashes = other.plain().is_some() && other.new != self.new;
        if clashes {
            self.old.clone_from(&other.new);
        }
        clashes
    }

    pub(crate) fn reversed(&self) -> Self {
        Self { path: self.path.clone(), old: self.new.clone(), new: self.old.clone() }
    }
}

/// Reads a checkout's index, which is empty if there is none.
pub(crate) fn read(checkout: &View, kind: Option<Kind>) -> io::Result<State> {
    let Some(bytes) = checkout.read(b"index", MAX_FILE)? else {
        return Ok(State::new(kind.unwrap_or(Kind::Sha1)));
    };
    let state = crate::split::joined(parse(&bytes, kind)?, checkout)?;
    let key = |entry: &gix::index::Entry| (entry.path(&state), entry.stage_raw());
    if !state.entries().is_sorted_by(|one, next| key(one) < key(next)) {
        return Err(damaged("its entries are out of order"));
    }
    Ok(state)
}

/// Without `kind`, the hash is the one with which the bytes make sense.
pub(crate) fn parse(bytes: &[u8], kind: Option<Kind>) -> io::Result<State> {
    let options = decode::Options::default();
    let parse =
        |kind| guarded(|| State::from_bytes(bytes, State::new(kind).timestamp(), kind, options));
    let (state, _) =
        kind.map_or_else(|| parse(Kind::Sha1).or_else(|_| parse(Kind::Sha256)), parse)?;
    Ok(state)
}

pub(crate) fn to_bytes(state: State) -> io::Result<Vec<u8>> {
    // The untracked cache describes the folders of another copy.
    let extensions = write::Extensions::Given {
        tree_cache: true,
        untracked_cache: false,
        resolve_undo: true,
        end_of_index_entry: true,
    };
    let mut bytes = Vec::new();
    File::from_state(state, "")
        .write_to(&mut bytes, write::Options { extensions, skip_hash: false })
        .map_err(damaged)?;
    Ok(bytes)
}

pub(crate) fn differences(old: &State, new: &State) -> Vec<Restaged> {
    let (mut old, mut new) = (by_path(old).peekable(), by_path(new).peekable());
    let mut found = Vec::new();
    while let Some(path) = old.peek().into_iter().chain(new.peek()).map(|(path, _)| *path).min() {
        let before = old.next_if(|(at, _)| *at == path).map_or(&[][..], |(_, entries)| entries);
        let after = new.next_if(|(at, _)| *at == path).map_or(&[][..], |(_, entries)| entries);
        if !before.iter().map(staged).eq(after.iter().map(staged)) {
            found.push(Restaged {
                path: path.into(),
                old: before.iter().map(staged).collect(),
                new: after.iter().map(staged).collect(),
            });
        }
    }
    found
}

/// Applies the changes that start from what `state` has. Returns those, and the paths of the rest that are not done already.
///
/// `written` is the second in which the index was last written.
pub(crate) fn apply(
    state: &mut State,
    changes: &[Restaged],
    written: i64,
) -> (Vec<Restaged>, Vec<BString>) {
    let (mut applied, mut clashes) = (BTreeMap::new(), Vec::new());
    for change in changes {
        let range = state.entry_range(change.path.as_bstr()).unwrap_or_default();
        let now: Vec<Staged> = state.entries()[range].iter().map(staged).collect();
        if now == change.old {
            applied.insert(change.path.as_bstr(), change);
        } else if now != change.new {
            clashes.push(change.path.clone());
        }
    }
    state.remove_entries(|_, path, entry| {
        // Git distrusts an entry as new as its index. A newer index would vouch for it, so its stat goes.
        if i64::from(entry.stat.mtime.secs) >= written {
            entry.stat = Stat::default();
        }
        applied.contains_key(path)
    });
    for (path, Staged { entry, flags }) in
        applied.iter().flat_map(|(path, change)| change.new.iter().map(move |new| (path, new)))
    {
        let mut flags = Flags::from_bits_truncate(*flags);
        flags.set(Flags::EXTENDED, flags.intersects(Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE));
        // With no stat, git compares the file's content.
        state.dangerously_push_entry(
            Stat::default(),
            entry.id.0,
            flags,
            Mode::from_bits_truncate(entry.mode),
            path,
        );
    }
    state.sort_entries();
    state.remove_tree();
    let is_also_folder = |path: &BStr| {
        state.entry_by_path(path).is_some_and(|entry| entry.stage_raw() == 0)
            && state.prefixed_entries([path.as_bytes(), b"/"].concat().as_bstr()).is_some()
    };
    let with_folders = |path: &BStr| {
        path.find_iter("/").chain([path.len()]).any(|end| is_also_folder(path[..end].as_bstr()))
    };
    clashes.extend(applied.keys().filter(|path| with_folders(path)).map(|&path| path.into()));
    (applied.into_values().cloned().collect(), clashes)
}

fn by_path(state: &State) -> impl Iterator<Item = (&BStr, &[gix::index::Entry])> {
    state
        .entries()
        .chunk_by(|one, next| one.path(state) == next.path(state))
        .map(|entries| (entries[0].path(state), entries))
}

fn staged(entry: &gix::index::Entry) -> Staged {
    Staged {
        entry: Entry { mode: entry.mode.bits(), id: Id(entry.id) },
        flags: (entry.flags & MEANINGFUL).bits(),
    }
}
