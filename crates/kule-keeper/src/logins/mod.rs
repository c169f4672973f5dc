//! Keeping a file of the user's and a run's copy of it the same. An agent saves by rename, which no mount allows.

mod database;

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use kule_sandbox::AbsPath;
use kule_tree::{Beside, Dir, Hash, Lock, Stat, TreePath, Work, random_hex};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedFile {
    pub real: AbsPath,
    /// The copy is at `path` below this folder, in which the task can put anything.
    pub top: AbsPath,
    pub path: TreePath,
    /// Holds the hash of what both sides last had.
    pub record: AbsPath,
    /// Taken by every keeper that shares `real`.
    pub lock: AbsPath,
    /// For a login, where the version that is replaced is kept. A login takes no placeholder.
    pub previous: Option<AbsPath>,
}

/// Dropping it syncs once more.
pub(crate) struct Syncing {
    _thread: Option<Beside>,
}

/// A refresh token works once, so the others must have the next one soon.
const TICK: Duration = Duration::from_millis(50);
const MAX_LOGIN: u64 = 1 << 20;

impl Syncing {
    pub fn start(files: Vec<SharedFile>) -> io::Result<Self> {
        if files.is_empty() {
            return Ok(Self { _thread: None });
        }
        let mut seen = Vec::new();
        for file in &files {
            seen.push(file.stamp());
            file.sync(true).map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", file.real.display()))
            })?;
        }
        let follow = move |run: Work| loop {
            let is_last = !run.outlasts(TICK);
            for (file, seen) in files.iter().zip(&mut seen) {
                let stamp = file.stamp();
                // One that fails is tried again.
                if (is_last || stamp != *seen) && file.sync(false).is_ok() {
                    *seen = stamp;
                }
            }
            if is_last {
                return;
            }
        };
        Ok(Self { _thread: Some(Beside::start(follow)?) })
    }
}

/// One side's file.
struct Side {
    folder: Dir,
    name: Vec<u8>,
    /// For SQLite, which opens files by their paths.
    path: AbsPath,
}

impl SharedFile {
    fn sync(&self, is_start: bool) -> io::Result<()> {
        let _lock = Lock::exclusive(&self.lock)?;
        let (real, copy) = (self.real_side(false).ok(), self.copy_side(false).ok());
        let is_database =
            [&real, &copy].into_iter().flatten().any(database::is_one) && self.previous.is_some();
        let read = |side: &Option<Side>| {
            let side = side.as_ref()?;
            let content = if is_database { database::read(side) } else { side.read(self.limit()) };
            Some((content?, side.stats().into_iter().flatten().map(|stat| stat.mtime).max()))
        };
        let (users, tasks) = (read(&real), read(&copy));
        if users.is_none() && self.real.symlink_metadata().is_ok() {
            // It is there, and Kule cannot read it. Nothing may replace that.
            return Ok(());
        }
        let last = fs::read(&self.record).ok();
        let is_new = |content: &[u8]| last.as_deref() != Some(&Hash::of(content).0[..]);
        let is_json = self.path.name().ends_with(b".json");
        let tasks_news = tasks
            .as_ref()
            .filter(|(content, _)| is_new(content) && self.may_leave(content, is_json));
        let agreed = match (&users, tasks_news) {
            // The user has signed out.
            (None, _) if last.is_some() => {
                copy.iter().for_each(Side::remove);
                return fs::remove_file(&self.record);
            }
            (Some((users, _)), Some((tasks, _))) if users == tasks => users,
            (_, Some((content, time)))
                if users.as_ref().is_none_or(|(users, since)| {
                    !is_new(users) || (since < time && last.is_some())
                }) =>
            {
                if let Some((previous, (old, _))) = self.previous.as_ref().zip(users.as_ref()) {
                    Side::at(previous, true)?.write(old)?;
                }
                self.write(&self.real_side(true)?, content, copy.as_ref().filter(|_| is_database))?;
                content
            }
            // A copy that the agent has removed or spoiled stays so until the next run.
            (Some((content, _)), _)
                if (is_start || is_new(content)) && is_whole(content, is_json) =>
            {
                if tasks.as_ref().is_none_or(|(old, _)| old != content) {
                    self.write(
                        &self.copy_side(true)?,
                        content,
                        real.as_ref().filter(|_| is_database),
                    )?;
                }
                content
            }
            _ => return Ok(()),
        };
        if is_new(agreed) { fs::write(&self.record, Hash::of(agreed).0) } else { Ok(()) }
    }

    fn limit(&self) -> u64 {
        if self.previous.is_some() { MAX_LOGIN } else { kule_tree::MAX_TEXT }
    }

    fn may_leave(&self, content: &[u8], is_json: bool) -> bool {
        let has = |sign: &str| content.windows(sign.len()).any(|window| window == sign.as_bytes());
        is_whole(content, is_json)
            && !(self.previous.is_some()
                && ["kule-placeholder-", "kule-masked-"].into_iter().any(has))
    }

    /// With a database as its `source`, `content` is that one's rows.
    fn write(&self, side: &Side, content: &[u8], source: Option<&Side>) -> io::Result<()> {
        match source {
            Some(source) => {
                database::write(side, content, source, &self.lock.with_added_extension("draft"))
            }
            None => side.write(content),
        }
    }

    /// Differs if either side has changed.
    fn stamp(&self) -> [[Option<Stat>; 2]; 2] {
        [self.real_side(false), self.copy_side(false)]
            .map(|side| side.map(|side| side.stats()).unwrap_or_default())
    }

    fn real_side(&self, make: bool) -> io::Result<Side> {
        Side::at(&self.real, make)
    }

    fn copy_side(&self, make: bool) -> io::Result<Side> {
        let enter = |folder: Dir, name: &[u8]| match folder.enter(name) {
            Err(error) if make && error.kind() == ErrorKind::NotFound => folder.create_dir(name),
            entered => entered,
        };
        let folder = self.path.parent().components().try_fold(Dir::open(&self.top)?, enter)?;
        Ok(Side { folder, name: self.path.name().into(), path: self.top.join(self.path.as_path()) })
    }
}

/// A file that is being written in place is not yet.
fn is_whole(content: &[u8], is_json: bool) -> bool {
    !content.is_empty()
        && (!is_json || serde_json::from_slice::<serde::de::IgnoredAny>(content).is_ok())
}

impl Side {
    fn at(path: &AbsPath, make: bool) -> io::Result<Self> {
        let above = path.parent().unwrap_or(Path::new("/"));
        if make {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(above)?;
        }
        let name = path.file_name().unwrap_or_default().as_encoded_bytes().into();
        Ok(Self { folder: Dir::open(above)?, name, path: path.clone() })
    }

    /// Its own, and that of a database's log.
    fn stats(&self) -> [Option<Stat>; 2] {
        ["", "-wal"]
            .map(|end| self.folder.stat(&[&self.name, end.as_bytes()].concat()).ok().flatten())
    }

    fn read(&self, limit: u64) -> Option<Vec<u8>> {
        let ((file, stat), mut content) = (self.folder.open_file(&self.name).ok()?, Vec::new());
        (stat.size <= limit).then(|| file.take(limit).read_to_end(&mut content).ok())??;
        Some(content)
    }

    fn write(&self, content: &[u8]) -> io::Result<()> {
        let draft = format!(".kule-{}", random_hex(4)?);
        let save = || {
            let mut file = self.folder.create_file(draft.as_bytes(), 0o600)?;
            file.write_all(content).and_then(|()| file.sync_all())?;
            Ok(rustix::fs::renameat(&self.folder, &draft, &self.folder, &self.name[..])?)
        };
        save().inspect_err(|_| drop(self.folder.remove_file(draft.as_bytes())))
    }

    fn remove(&self) {
        for end in ["", "-wal", "-shm"] {
            let _ = self.folder.remove_file(&[&self.name, end.as_bytes()].concat());
        }
    }
}
