//! Writing a layer.

use std::io::{self, ErrorKind, Read, Write};

use rayon::prelude::*;
use rustix::fs::AtFlags;

use super::manifest::{self, Entry, State, Why, find};
use super::survey::Recorded;
use crate::context::present;
use crate::stat::as_mode;
use crate::{At, Dir, Hash, Kind, Progress, Stat, Time, TreePath, View, os};

/// Rewrites a git index for the copies of its files, so that git need not hash them all again.
pub trait Restamp: Sync {
    /// `files` looks up a path of the work tree. `None` keeps the index as it is.
    fn restamp(&self, index: &[u8], files: &dyn Fn(&[u8]) -> Option<Copied>) -> Option<Vec<u8>>;
}

/// A file as the workspace had it, and what differs in its faithful copy.
pub struct Copied {
    pub original: Stat,
    pub ino: u64,
    pub ctime: Time,
}

pub(super) struct Builder<'a> {
    source: View,
    restamp: &'a dyn Restamp,
    progress: &'a Progress,
    started: Time,
}

/// One folder: in the workspace, in the new layer and in the previous delta.
struct Place<'a> {
    path: TreePath,
    from: View,
    to: Dir,
    previous: Option<(Dir, &'a [Entry])>,
}

/// Space that a snapshot must leave free.
const RESERVE: u64 = 16 << 20;

impl<'a> Builder<'a> {
    pub(super) fn new(source: View, restamp: &'a dyn Restamp, progress: &'a Progress) -> Self {
        Self { source, restamp, progress, started: Time::now() }
    }

    /// For a source that nothing writes in, so that no entry is racy however new it is.
    pub(super) fn frozen(self) -> Self {
        Self { started: Time { secs: i64::MAX, nanos: 0 }, ..self }
    }

    /// Copies `entries` into `tree`, and notes in them what could not be copied.
    pub(super) fn layer(
        &self,
        entries: &mut [Entry],
        tree: &Dir,
        previous: Recorded<'_>,
        below: &[Entry],
    ) -> io::Result<()> {
        self.check_space(entries, previous.entries, tree)?;
        self.progress.expect(manifest::count(entries) as u64);
        let previous = previous.tree.map(|tree| (tree.clone(), previous.entries));
        let root =
            Place { path: TreePath::root(), from: self.source.clone(), to: tree.clone(), previous };
        self.folder(entries, &root, below)
    }

    fn folder(&self, entries: &mut [Entry], place: &Place<'_>, below: &[Entry]) -> io::Result<()> {
        // Threads that create files in one folder only wait for each other, so they take a folder each.
        let (folders, others): (Vec<_>, Vec<_>) =
            entries.iter_mut().partition(|entry| entry.is(Kind::Folder));
        let copy = |entry: &mut Entry| self.entry(entry, place, below);
        let (folders, others) = rayon::join(
            || folders.into_par_iter().with_max_len(1).try_for_each(copy),
            || others.into_par_iter().with_min_len(256).try_for_each(copy),
        );
        folders.and(others)?;
        self.restamp(entries, place, below).at(place.path.join(".git/index"))
    }

    fn entry(&self, entry: &mut Entry, place: &Place<'_>, below: &[Entry]) -> io::Result<()> {
        self.progress.advance();
        let path = place.path.join(&entry.name);
        if entry.is(Kind::Folder) {
            let from = place.from.enter(&entry.name).map(|from| from.exists().then_some(from));
            if let Some(from) = opened(from, &mut entry.state)? {
                let to = place.to.create_dir(&entry.name).at(&path)?;
                let previous = place.previous.as_ref().and_then(|(dir, entries)| {
                    Some((dir.enter(&entry.name).ok()?, &find(entries, &entry.name)?.children[..]))
                });
                let inner = Place { path, from, to, previous };
                self.folder(
                    &mut entry.children,
                    &inner,
                    find(below, &entry.name).map_or(&[], |lower| &lower.children),
                )?;
                return inner
                    .to
                    .set_mtime(entry.stat.mtime)
                    .and_then(|()| inner.to.set_mode(entry.stat.mode))
                    .at(&inner.path);
            }
            entry.children.clear();
        } else if entry.state == State::Present && !self.link_previous(entry, place) {
            self.leaf(entry, place).at(&path)?;
        }
        if entry.state != State::Present && entry.shadows {
            os::create_whiteout(&place.to, &entry.name).at(&path)?;
        }
        Ok(())
    }

    fn link_previous(&self, entry: &mut Entry, place: &Place<'_>) -> bool {
        let Some((dir, entries)) = &place.previous else { return false };
        let Some(old) = find(entries, &entry.name).filter(|old| entry.can_share(old)) else {
            return false;
        };
        let linked =
            rustix::fs::linkat(dir, &entry.name[..], &place.to, &entry.name[..], AtFlags::empty());
        let Ok(Some(copy)) =
            linked.map_err(io::Error::from).and_then(|()| place.to.stat(&entry.name))
        else {
            return false;
        };
        entry.copy = (copy.ino, copy.ctime);
        entry.restamped = old.restamped.clone();
        true
    }

    fn leaf(&self, entry: &mut Entry, place: &Place<'_>) -> io::Result<()> {
        let name = &entry.name[..];
        let holder = place.from.holder(name)?;
        let copy = if entry.stat.kind == Kind::Symlink {
            let Some(target) = opened(present(holder.read_link(name)), &mut entry.state)? else {
                return Ok(());
            };
            place.to.create_symlink(name, &target, Some(entry.stat.mtime))?;
            place.to.stat(name)?.ok_or(ErrorKind::NotFound)?
        } else {
            let Some((file, stat)) = opened(place.from.open_in(&holder, name), &mut entry.state)?
            else {
                return Ok(());
            };
            // If it is written while being copied, the next walk sees other times, or this is racy.
            // What a mask hides can change while the file does not, so only content tells there too.
            let is_masked = place.from.mask_of(name).is_some();
            (entry.stat, entry.racy) = (stat, is_masked || stat.is_racy(self.started));
            let to = if is_masked {
                let to = place.to.create_file(name, stat.mode)?;
                io::copy(&mut &file, &mut &to).map(|_| to)?
            } else {
                os::clone_file(&file, &stat, &place.to, name)?
            };
            finish(&to, &stat)?
        };
        entry.copy = (copy.ino, copy.ctime);
        Ok(())
    }

    /// If this folder is a repository whose index was just copied, restamps that.
    fn restamp(&self, entries: &mut [Entry], place: &Place<'_>, below: &[Entry]) -> io::Result<()> {
        let Some(path) = TreePath::new(".git/index") else { return Ok(()) };
        let is_fresh = |index: &&Entry| index.is(Kind::File) && index.restamped.is_none();
        let Some(&Entry { stat, .. }) = manifest::lookup(entries, &[], &path).filter(is_fresh)
        else {
            return Ok(());
        };
        let git = place.to.enter(b".git")?;
        let git_stat = git.own_stat()?;
        if git_stat.mode & 0o200 == 0 {
            return Ok(());
        }
        let mut original = Vec::new();
        git.open_file(b"index")?.0.read_to_end(&mut original)?;
        let files = |path: &[u8]| {
            let entry = manifest::lookup(entries, below, &TreePath::new(path)?)?;
            let (ino, ctime) = entry.copy;
            (entry.state == State::Present && !entry.racy).then_some(Copied {
                original: entry.stat,
                ino,
                ctime,
            })
        };
        let Some(written) = self.restamp.restamp(&original, &files) else { return Ok(()) };
        git.remove_file(b"index")?;
        let mut file = git.create_file(b"index", stat.mode)?;
        file.write_all(&written)?;
        // Git compares an index's own time with its entries' to find those it cannot trust.
        finish(&file, &stat)?;
        git.set_mtime(git_stat.mtime)?;
        let git = entries.iter_mut().filter(|entry| entry.name == ".git");
        for index in git.flat_map(|git| &mut git.children).filter(|entry| entry.name == "index") {
            index.restamped = Some(Box::new((Hash::of(&original), Hash::of(&written))));
        }
        Ok(())
    }

    fn check_space(&self, entries: &[Entry], previous: &[Entry], tree: &Dir) -> io::Result<()> {
        let disk = rustix::fs::fstatvfs(tree)?;
        let (needed, free) =
            (manifest::space(entries, previous) + RESERVE, disk.f_bavail * disk.f_frsize);
        if needed <= free || (RESERVE <= free && has_reflinks(&self.source, tree)) {
            return Ok(());
        }
        let message = format!(
            "copying the folder needs {} MiB, and the disk of Kule's home has {} MiB free",
            needed >> 20,
            free >> 20
        );
        Err(io::Error::new(ErrorKind::StorageFull, message))
    }
}

/// Tries a reflink on the first file of `source` that can be found.
pub(super) fn has_reflinks(source: &View, to: &Dir) -> bool {
    fn first_file(view: &View) -> Option<std::fs::File> {
        let names = view.names().ok()?;
        let here = names.iter().find_map(|name| view.open(name).ok()?);
        here.or_else(|| names.iter().find_map(|name| first_file(&view.enter(name).ok()?)))
    }
    let works = first_file(source).is_some_and(|from| os::reflink(&from, to, b"probe").is_ok());
    let _ = to.remove_file(b"probe");
    works
}

/// Gives a copy the mode and time of its original, and returns how it then looks.
fn finish(copy: &std::fs::File, original: &Stat) -> io::Result<Stat> {
    rustix::fs::futimens(copy, &original.mtime.as_mtime())?;
    let stat = Stat::from(rustix::fs::fstat(copy)?);
    if stat.mode == original.mode {
        return Ok(stat);
    }
    rustix::fs::fchmod(copy, as_mode(original.mode))?;
    Ok(rustix::fs::fstat(copy)?.into())
}

/// Notes in `state` an entry that has gone since the walk, or cannot be read.
fn opened<T>(result: io::Result<Option<T>>, state: &mut State) -> io::Result<Option<T>> {
    *state = match result {
        Ok(Some(value)) => return Ok(Some(value)),
        Ok(None) => State::Gone,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            State::LeftOut(Why::Unreadable)
        }
        Err(error) => return Err(error),
    };
    Ok(None)
}
