//! Tasks: what one is, and its name.

mod create;
mod find;
mod fork;
mod live;
mod remove;

use std::path::{Path, PathBuf};

use kule_tree::Lock;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub use self::create::Created;
use self::fork::visible;
pub use self::live::{Detached, Farewell};
pub use self::remove::Removed;
use crate::{Commit, Engine, Error, Result, count, escape};

#[derive(Clone, Debug)]
pub struct Task {
    pub id: String,
    pub name: Option<String>,
    pub workspace: PathBuf,
    pub created: i64,
    pub allow: Allow,
    /// Read only when the copy is opened, so that a damaged task can still be listed and removed.
    pub(crate) spec: Vec<u8>,
}

/// What the user asked the task for, which the policy then passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Allow {
    pub git: bool,
    pub ci: bool,
}

/// The parts of a task that its lock guards.
pub(crate) struct Standing {
    pub base: Option<i64>,
    pub boot: String,
    pub rewinding: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, TS)]
pub struct Pending {
    pub files: usize,
    /// A repository has changed.
    pub git: bool,
    /// Just this work has been put on a branch.
    pub on_branch: bool,
}

impl Engine {
    /// Oldest first.
    pub fn tasks(&self) -> Result<Vec<Task>> {
        Ok(visible(self.store.tasks()?))
    }

    /// By its whole id.
    pub fn task(&self, id: &str) -> Result<Option<Task>> {
        self.store.task(id)
    }

    /// Newest first.
    pub fn commits_of(&self, task: &Task) -> Result<Vec<Commit>> {
        self.store.commits_of(&task.id)
    }

    pub fn pending(&self, task: &Task) -> Result<Pending> {
        if let Some(pending) = self.store.pending(&task.id)? {
            return Ok(pending);
        }
        let found = self.hold(task)?.look()?.meaning.pending();
        Ok(self.store.pending(&task.id)?.unwrap_or(found))
    }

    /// Whether a command or an agent is at work in the task.
    pub fn is_running(&self, task: &Task) -> bool {
        // A look holds the lock too, but alone, so a shared lock waits that out.
        let path = self.home.task(&task.id).join("running");
        let is_taken = || matches!(Lock::try_exclusive(&path), Ok(None));
        is_taken() && Lock::shared(&path).map(drop).is_ok() && is_taken()
    }

    pub fn rename(&self, task: &Task, name: &str) -> Result<()> {
        if task.name.as_deref() != Some(name) {
            self.check_name(&task.workspace, name)?;
        }
        self.store.set_name(&task.id, name)
    }

    /// Adds to what a task is allowed.
    pub fn allow(&self, task: &mut Task, more: Allow) -> Result<()> {
        let allow = Allow { git: task.allow.git || more.git, ci: task.allow.ci || more.ci };
        if std::mem::replace(&mut task.allow, allow) != allow {
            self.store.set_allow(&task.id, allow)?;
        }
        Ok(())
    }

    fn check_name(&self, workspace: &Path, name: &str) -> Result<()> {
        let is_like_id = name.len() == 8 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        if name.is_empty()
            || name.chars().count() > 64
            || name.starts_with('-')
            || name.trim() != name
            || escape(name) != name
            || is_like_id
        {
            let hint =
                "use up to 64 visible characters that do not start with `-` or look like an id";
            return Err(Error::new(format!("`{}` cannot be a task's name", escape(name)), hint));
        }
        let has_it =
            |task: &&Task| task.workspace == workspace && task.name.as_deref() == Some(name);
        match self.store.tasks_matching(name)?.iter().find(has_it) {
            Some(other) => Err(Error::new(
                format!("task {} is already named {name}", other.id),
                "choose another name",
            )),
            None => Ok(()),
        }
    }
}

impl Task {
    /// Whether its folder has been moved or removed.
    pub fn is_stranded(&self) -> bool {
        self.workspace.try_exists().is_ok_and(|exists| !exists)
    }
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.files == 0 && !self.git
    }

    /// Such as `2 files and git changes`.
    pub fn amount(&self) -> String {
        match (self.files, self.git) {
            (0, true) => "git changes".to_owned(),
            (files, true) => format!("{} and git changes", count(files, "file")),
            (files, false) => count(files, "file"),
        }
    }

    /// Whether removing the task would lose work.
    pub fn is_open(&self) -> bool {
        !self.is_empty() && !self.on_branch
    }
}

impl std::fmt::Display for Pending {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_empty() {
            return out.pad("no changes");
        }
        let state = if self.on_branch { "on a branch" } else { "pending" };
        out.pad(&format!("{} {state}", self.amount()))
    }
}

impl std::fmt::Display for Task {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(
            &self
                .name
                .as_ref()
                .map_or_else(|| self.id.clone(), |name| format!("{} ({})", self.id, escape(name))),
        )
    }
}
