//! The parallel stat walk that finds how a workspace differs from a layer.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use bstr::BString;
use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;

use super::Exclusions;
use super::manifest::{Entry, State, Why};
use crate::apply::is_staging;
use crate::context::present;
use crate::{At, Dir, Kind, Stat, Time, TreePath, View};

const MAX_ENTRIES: usize = 5_000_000;

pub(super) struct Survey<'a> {
    root: &'a Dir,
    exclusions: &'a Exclusions,
    device: u64,
    /// Whether a folder's times are sure to change when its names do.
    stamps_folders: bool,
    started: Time,
    seen: AtomicUsize,
    damage: AtomicBool,
}

/// One folder of a layer's manifest, and the root of that layer.
#[derive(Clone, Copy, Default)]
pub(super) struct Recorded<'a> {
    pub(super) entries: &'a [Entry],
    pub(super) tree: Option<&'a Dir>,
    /// Compare every entry by content.
    pub(super) distrust: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn new(root: &'a Dir, exclusions: &'a Exclusions) -> io::Result<Self> {
        Ok(Self {
            root,
            exclusions,
            device: root.own_stat()?.dev,
            stamps_folders: crate::os::stamps_folders(root),
            started: Time::now(),
            seen: AtomicUsize::new(0),
            damage: false.into(),
        })
    }

    /// The entries that are not as recorded, with the folders that lead to them.
    pub(super) fn differences(&self, recorded: Recorded<'_>) -> io::Result<Vec<Entry>> {
        self.seen.store(0, Relaxed);
        self.folder(self.root, &TreePath::root(), recorded, false)
    }

    /// Whether a copy differed from a workspace entry that has not changed.
    pub(super) fn found_damage(&self) -> bool {
        self.damage.load(Relaxed)
    }

    fn folder(
        &self,
        dir: &Dir,
        path: &TreePath,
        recorded: Recorded<'_>,
        has_same_names: bool,
    ) -> io::Result<Vec<Entry>> {
        let mut names;
        let pairs: Vec<EitherOrBoth<&BString, &Entry>> = if has_same_names {
            recorded.entries.iter().map(|old| EitherOrBoth::Both(&old.name, old)).collect()
        } else {
            names = dir.names().at(path)?;
            names.retain(|name| !(path.is_root() && is_staging(&path.join(name))));
            if let Some(mask) = &self.exclusions.mask {
                names.retain(|name| !mask.leaves_out(path, name));
            }
            names.iter().merge_join_by(recorded.entries, |&name, old| name.cmp(&old.name)).collect()
        };
        let count = pairs.iter().filter(|pair| pair.has_left()).count();
        if self.seen.fetch_add(count, Relaxed) + count > MAX_ENTRIES {
            return Err(io::Error::new(
                ErrorKind::QuotaExceeded,
                "the folder is over the limit of 5 million entries",
            ));
        }
        let entry = |pair: EitherOrBoth<&BString, &Entry>| match pair.left_and_right() {
            (Some(name), old) => self.entry(dir, path, name, old, recorded).transpose(),
            (None, old) => old.and_then(gone_entry).map(Ok),
        };
        pairs.into_par_iter().filter_map(entry).collect()
    }

    fn entry(
        &self,
        dir: &Dir,
        folder: &TreePath,
        name: &[u8],
        old: Option<&Entry>,
        recorded: Recorded<'_>,
    ) -> io::Result<Option<Entry>> {
        let old = old.filter(|old| old.state != State::Gone);
        let Some(stat) = dir.stat(name).or_else(|error| Err(error).at(folder.join(name)))? else {
            return Ok(old.and_then(gone_entry));
        };
        let is_among = |paths: &[TreePath]| {
            paths.iter().any(|path| path.name() == name && path.parent() == *folder)
        };
        let is_hollow = stat.kind == Kind::Folder && is_among(&self.exclusions.hollow);
        let (state, children) = match stat.kind {
            _ if is_among(&self.exclusions.skip) => (State::LeftOut(Why::Skipped), Vec::new()),
            _ if is_hollow => (
                State::Present,
                old.iter().flat_map(|old| &old.children).filter_map(gone_entry).collect(),
            ),
            Kind::Folder if stat.dev != self.device => (State::LeftOut(Why::Mount), Vec::new()),
            Kind::Folder => {
                let entries = old.map_or(&[][..], |old| &old.children);
                let has_same_names = self.stamps_folders
                    && !recorded.distrust
                    && old.is_some_and(|old| {
                        old.is(Kind::Folder) && !old.racy && stat.unchanged_since(&old.stat)
                    });
                self.subfolder(
                    dir,
                    &folder.join(name),
                    Recorded { entries, ..recorded },
                    has_same_names,
                )?
            }
            Kind::File | Kind::Symlink => (State::Present, Vec::new()),
            _ => (State::LeftOut(Why::Special), Vec::new()),
        };
        let entry = || Entry {
            name: name.into(),
            stat,
            state,
            shadows: old.is_some_and(|old| old.state == State::Present),
            racy: is_hollow || stat.is_racy(self.started),
            copy: Default::default(),
            restamped: None,
            children: Vec::new(),
        };
        match old {
            Some(old)
                if children.is_empty()
                    && self.is_as_recorded(&stat, state, old, folder, recorded) =>
            {
                Ok(None)
            }
            _ => Ok(Some(Entry { children, ..entry() })),
        }
    }

    fn subfolder(
        &self,
        parent: &Dir,
        path: &TreePath,
        recorded: Recorded<'_>,
        has_same_names: bool,
    ) -> io::Result<(State, Vec<Entry>)> {
        path.check_depth()?;
        match present(
            parent
                .enter(path.name())
                .at(path)
                .and_then(|dir| self.folder(&dir, path, recorded, has_same_names)),
        ) {
            Ok(Some(children)) => Ok((State::Present, children)),
            Ok(None) => Ok((State::Gone, Vec::new())),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Ok((State::LeftOut(Why::Unreadable), Vec::new()))
            }
            Err(error) => Err(error),
        }
    }

    /// Whether the layer has an entry as it is now, leaving aside what a folder holds.
    fn is_as_recorded(
        &self,
        stat: &Stat,
        state: State,
        old: &Entry,
        folder: &TreePath,
        recorded: Recorded<'_>,
    ) -> bool {
        if state != State::Present || stat.kind == Kind::Folder {
            let is_lost =
                |tree: &Dir| old.is(Kind::Folder) && tree.descend(&folder.join(&old.name)).is_err();
            if recorded.distrust && recorded.tree.is_some_and(is_lost) {
                return self.damaged();
            }
            return (state, stat.kind, stat.mode) == (old.state, old.stat.kind, old.stat.mode);
        }
        if !stat.unchanged_since(&old.stat) || old.state == State::Gone {
            return false;
        }
        if old.state != State::Present || !(old.racy || recorded.distrust) {
            return true;
        }
        let read = |root: View| root.descend(folder)?.hashed(&old.name);
        let copy = recorded.tree.and_then(|tree| read(View::plain(tree.clone())).ok());
        let Some(copy) = copy.flatten() else { return self.damaged() };
        let now = || {
            read(View::plain(self.root.clone()).masked(self.exclusions.mask.clone())).ok().flatten()
        };
        match old.restamped.as_deref() {
            Some(&(_, written)) if copy.hash() != Some(written) => self.damaged(),
            Some(&(original, _)) => now().and_then(|node| node.hash()) == Some(original),
            None => now() == Some(copy) || (!old.racy && self.damaged()),
        }
    }

    fn damaged(&self) -> bool {
        self.damage.store(true, Relaxed);
        false
    }

    /// Whether a delta holds exactly these differences.
    pub(super) fn are_recorded(
        &self,
        entries: &[Entry],
        folder: &TreePath,
        delta: Recorded<'_>,
    ) -> bool {
        entries.len() == delta.entries.len()
            && entries.iter().zip(delta.entries).all(|(new, old)| {
                new.name == old.name
                    && self.is_as_recorded(&new.stat, new.state, old, folder, delta)
                    && self.are_recorded(
                        &new.children,
                        &folder.join(&new.name),
                        Recorded { entries: &old.children, ..delta },
                    )
            })
    }
}

/// A survey opens no file. This finds those among its `entries` that a copy would have to leave out.
pub(super) fn mark_unreadable(entries: &mut [Entry], folder: &Dir) {
    let is_denied = |error: io::Error| error.kind() == ErrorKind::PermissionDenied;
    entries.par_iter_mut().for_each(|entry| {
        if entry.is(Kind::File) && folder.open_file(&entry.name).is_err_and(is_denied) {
            entry.state = State::LeftOut(Why::Unreadable);
        } else if entry.is(Kind::Folder)
            && let Ok(inner) = folder.enter(&entry.name)
        {
            mark_unreadable(&mut entry.children, &inner);
        }
    });
}

fn gone_entry(old: &Entry) -> Option<Entry> {
    (old.state != State::Gone).then(|| Entry {
        name: old.name.clone(),
        state: State::Gone,
        shadows: old.state == State::Present,
        restamped: None,
        children: Vec::new(),
        ..*old
    })
}
