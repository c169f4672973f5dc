//! Freeing what nothing needs. Large things go to the trash, which a process of its own empties.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use kule_keeper::Keeper;
use kule_tree::{Change, Dir, Generation, Hash, Lock, Node, Snapshots, remove_tree};
use serde::Serialize;

use crate::copy::Spec;
use crate::store::unpack;
use crate::{Engine, Error, Result, Task};

/// In bytes.
#[derive(Debug, Default, Serialize)]
pub struct DiskUse {
    pub snapshots: u64,
    pub tasks: u64,
    /// Steps, checkpoints and reviewed content.
    pub saved: u64,
    /// Their packages and state, and extensions.
    pub agents: u64,
    pub freed: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sweep {
    /// Nothing is freed, and the trash is emptied.
    Trash,
    /// Layers that no task uses, but for each workspace's newest.
    Layers,
    /// Blobs too.
    Everything,
}

const BLOBS_IN_TURN: usize = 5000;
pub(crate) const SWEEP: &str = "__sweep";
const SWEEPS: [(&str, Sweep); 3] =
    [("trash", Sweep::Trash), ("layers", Sweep::Layers), ("everything", Sweep::Everything)];

impl Engine {
    /// Frees all that can be, even the snapshots of workspaces that have no task.
    pub fn gc(&self) -> Result<DiskUse> {
        if !self.store.is_on_disk() {
            return Ok(DiskUse::default());
        }
        let size = |name: &str| disk_use(&self.home.root.join(name));
        let lock = match Lock::try_exclusive(&self.home.gc_lock())? {
            Some(lock) => lock,
            None => {
                self.front.notice("waiting for other Kule commands to finish");
                Lock::exclusive(&self.home.gc_lock())?
            }
        };
        let trash = size("trash");
        self.free_folders(false)?;
        // A profile that cannot be read only keeps its package.
        let _ = self.discard_unused_packages().and_then(|()| self.discard_old_extensions());
        drop(lock);
        self.free_blobs()?;
        let freed = size("trash").saturating_sub(trash);
        self.sweep_later(Sweep::Trash);
        Ok(DiskUse {
            snapshots: size("snapshots"),
            tasks: size("tasks"),
            saved: size("blobs"),
            agents: ["agents", "packages", "extensions"].map(size).iter().sum(),
            freed,
        })
    }

    /// If the process cannot start, the next sweep does its work.
    pub(crate) fn sweep_later(&self, sweep: Sweep) {
        // The process holds this lock from its start to its end, so that one can wait for it.
        let Ok(busy) = Lock::shared(&self.home.root.join("locks/sweeping"))
            .and_then(|lock| lock.file().try_clone())
        else {
            return;
        };
        let names = SWEEPS.iter().filter(|(_, known)| *known == sweep).map(|(name, _)| name);
        let mut sweeper = Command::new(kule_sandbox::host::own_program());
        sweeper
            .arg0("kule")
            .arg(SWEEP)
            .arg(&*self.home.root)
            .args(names)
            .env_clear()
            .current_dir("/");
        if let Ok(mut child) =
            sweeper.stdin(busy).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        {
            let _ = std::thread::Builder::new().spawn(move || child.wait());
        }
    }

    /// The caller holds the home's lock alone.
    fn free_folders(&self, keep_newest: bool) -> Result<()> {
        let tasks = self.store.tasks()?;
        let mut pinned: HashMap<PathBuf, Vec<Generation>> = HashMap::new();
        for task in &tasks {
            for (real, generation) in
                unpack::<Spec>(&task.spec).map_err(|error| blocked(task, error.into()))?.folders
            {
                pinned
                    .entry(self.home.snapshots_folder(&real).to_path_buf())
                    .or_default()
                    .push(generation);
            }
        }
        let ids: HashSet<OsString> = tasks.iter().map(|task| (&task.id).into()).collect();
        for folder in fs::read_dir(self.home.task(""))? {
            let folder = folder?;
            if !ids.contains(&folder.file_name()) {
                let _ = Keeper::stop(&folder.path());
                self.home.discard(&folder.path())?;
            }
        }
        for folder in fs::read_dir(self.home.root.join("snapshots"))? {
            let folder = folder?.path();
            match pinned.get(&folder) {
                None if !keep_newest => self.home.discard(&folder)?,
                pinned => Snapshots::new(folder)
                    .discard_unpinned(pinned.map_or(&[], Vec::as_slice), &self.home.trash())?,
            }
        }
        Ok(())
    }

    /// Takes the home's lock only in short turns, since every other command waits for it.
    fn free_blobs(&self) -> Result<()> {
        let (mut unneeded, mut marked_at) = (self.home.blobs.list()?, None);
        let mut mark = |unneeded: &mut Vec<(PathBuf, Option<Hash>)>| {
            let version = Some(self.store.data_version()?);
            if std::mem::replace(&mut marked_at, version) != version {
                let needed = self.needed_blobs()?;
                unneeded.retain(|(_, hash)| !hash.is_some_and(|hash| needed.contains(&hash)));
            }
            Result::Ok(())
        };
        mark(&mut unneeded)?;
        while !unneeded.is_empty() {
            let alone = Lock::exclusive(&self.home.gc_lock())?;
            mark(&mut unneeded)?;
            let some = unneeded.drain(unneeded.len().saturating_sub(BLOBS_IN_TURN)..);
            self.home.discard(&self.home.blobs.set_aside(some.map(|(file, _)| file))?)?;
            drop(alone);
            // A lock has no queue, so those who wait get a moment to take it.
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// What is pending needs no blob: it is in the copy, and is stored again when it is next looked at.
    fn needed_blobs(&self) -> Result<HashSet<Hash>> {
        let mut needed = HashSet::new();
        for task in &self.store.tasks()? {
            let read = || Ok((self.store.bases(&task.id, None)?, self.store.steps(&task.id)?));
            let (bases, steps) = read().map_err(|error| blocked(task, error))?;
            needed.extend(
                bases
                    .iter()
                    .flat_map(|(_, base)| base.overrides.values().flatten())
                    .filter_map(Node::hash),
            );
            needed.extend(steps.iter().flat_map(|step| &step.changes).flat_map(Change::hashes));
        }
        self.store.each_record(|record| needed.extend(record.hashes()))?;
        Ok(needed)
    }

    pub(crate) fn empty_trash(&self) -> io::Result<()> {
        let trash = Dir::open(&self.home.trash())?;
        trash.names()?.iter().map(|name| remove_tree(&trash, name)).fold(Ok(()), io::Result::and)
    }
}

/// Is the process that sweeps.
pub(crate) fn serve() -> Result<()> {
    kule_sandbox::host::start_afresh()?;
    let _ = rustix::process::setsid();
    let (home, name) = (std::env::args_os().nth(2), std::env::args_os().nth(3).unwrap_or_default());
    let engine = Engine::open_as_it_is(home.map(Into::into), crate::front::unasked(|_| {}))?;
    let sweep =
        SWEEPS.iter().find(|(known, _)| name == *known).map_or(Sweep::Trash, |(_, sweep)| *sweep);
    if sweep != Sweep::Trash {
        let _ = Lock::exclusive(&engine.home.gc_lock()).map(|_lock| engine.free_folders(true));
    }
    if sweep == Sweep::Everything {
        let _ = engine.free_blobs();
    }
    let _ = rustix::process::nice(19);
    let _alone = Lock::exclusive(&engine.home.root.join("locks/trash"))?;
    Ok(engine.empty_trash()?)
}

fn blocked(task: &Task, error: Error) -> Error {
    Error::new(
        format!("cannot tell what task {} needs, so nothing more was freed: {error}", task.id),
        format!("remove it with `kule rm --force {}`", task.id),
    )
}

/// A file with several names counts in equal shares.
pub(crate) fn disk_use(folder: &Path) -> u64 {
    let entries: Vec<fs::DirEntry> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    let size = |entry: &fs::DirEntry| {
        Ok::<_, ()>(match entry.metadata() {
            Ok(found) if found.is_dir() => found.blocks() * 512 + disk_use(&entry.path()),
            Ok(found) => found.blocks() * 512 / found.nlink().max(1),
            Err(_) => 0,
        })
    };
    kule_tree::try_map(&entries, size).unwrap_or_default().iter().sum()
}
