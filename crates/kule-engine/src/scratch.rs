//! A task on an empty folder, for what Kule itself runs in a sandbox. Nothing of it is kept.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use kule_tree::{Lock, random_hex};

use crate::gc::Sweep;
use crate::{Allow, Engine, Error, Result, Task, shown};

pub struct Scratch<'a> {
    pub task: Task,
    engine: &'a Engine,
    _in_use: Lock,
}

const PREFIX: &str = "kule-scratch-";

impl Engine {
    /// The home has been made.
    pub fn scratch(&self) -> Result<Scratch<'_>> {
        let in_use = self.home.root.join("locks/scratch");
        if let Some(_alone) = Lock::try_exclusive(&in_use)? {
            // Those of a Kule that was killed.
            self.tasks()?
                .iter()
                .filter(|task| task.is_scratch())
                .for_each(|task| self.remove_scratch(task));
        }
        let (in_use, folder) = (
            Lock::shared(&in_use)?,
            std::env::temp_dir().join(PREFIX.to_owned() + &random_hex(8)?),
        );
        DirBuilder::new().mode(0o700).create(&folder).map_err(|error| {
            Error::new(
                format!("cannot make {}: {error}", shown(&folder)),
                "set TMPDIR to a folder that you may write in",
            )
        })?;
        let created = self
            .make_task(&folder, None, Allow::default())
            .inspect_err(|_| drop(std::fs::remove_dir(&folder)))?;
        Ok(Scratch { task: created.task, engine: self, _in_use: in_use })
    }

    fn remove_scratch(&self, task: &Task) {
        // Only an empty folder goes, as the real one always is.
        if std::fs::remove_dir(&task.workspace).is_ok() || !task.workspace.exists() {
            let _ = self
                .discard(task)
                .map(|()| self.home.discard(&self.home.snapshots_folder(&task.workspace)));
            self.sweep_later(Sweep::Trash);
        }
    }

    /// The project whose programs and links a run must not trust. A scratch task's is the one that the user is in.
    pub(crate) fn project_around(&self, task: &Task) -> PathBuf {
        let here = task
            .is_scratch()
            .then(|| self.place().ok())
            .flatten()
            .map(|place| place.workspace().to_owned());
        here.filter(|here| self.is_project(here)).unwrap_or_else(|| task.workspace.clone())
    }

    pub(crate) fn is_project(&self, folder: &Path) -> bool {
        let has_tasks = || self.store.tasks_in(folder).is_ok_and(|tasks| !tasks.is_empty());
        self.objection(folder).is_none() && (crate::doctor::has_manifest(folder) || has_tasks())
    }
}

impl Task {
    pub fn is_scratch(&self) -> bool {
        let random =
            self.workspace.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
        random.is_some_and(|random| {
            random.len() == 16 && random.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        self.engine.remove_scratch(&self.task);
    }
}
