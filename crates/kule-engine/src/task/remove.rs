//! Removing tasks. Their commits stay, and can still be undone.

use kule_keeper::Keeper;
use kule_tree::{Ignored, Lock, TreePath};

use crate::gc::Sweep;
use crate::store::Durability;
use crate::{Engine, Error, Pending, Result, Task};

/// What went with a task.
#[derive(Default)]
pub struct Removed {
    pub pending: Pending,
    pub ignored: Vec<Ignored>,
    /// The changes in its homes that were not applied.
    pub home: Vec<TreePath>,
}

impl Engine {
    /// Removes all of `tasks`. Unless `force` says so, it removes none if one has work or a run.
    pub fn remove_tasks(&self, tasks: &[Task], force: bool) -> Result<Vec<Removed>> {
        let check = |task: &Task| {
            if force { Ok(self.holdings(task).unwrap_or_default()) } else { self.removable(task) }
        };
        let removed = tasks.iter().map(check).collect::<Result<_>>()?;
        for task in tasks {
            // With this, no run can start between the last look and the removal.
            let _no_runs = if force { None } else { Some(self.without_runs(task)?) };
            self.discard(task)?;
        }
        self.sweep_later(Sweep::Everything);
        Ok(removed)
    }

    /// Removes a task that holds no change of any kind, and has never had one.
    pub fn remove_if_unused(&self, task: &Task) -> Result<bool> {
        let Removed { pending, ignored, home } = self.holdings(task)?;
        if !pending.is_empty()
            || !ignored.is_empty()
            || !home.is_empty()
            || self.store.has_past(&task.id)?
        {
            return Ok(false);
        }
        let Ok(_no_runs) = self.without_runs(task) else { return Ok(false) };
        self.discard(task)?;
        self.sweep_later(Sweep::Layers);
        Ok(true)
    }

    fn removable(&self, task: &Task) -> Result<Removed> {
        let removed = self.holdings(task)?;
        if self.is_running(task) || removed.pending.is_open() {
            Err(self.in_use(task))
        } else {
            Ok(removed)
        }
    }

    fn without_runs(&self, task: &Task) -> Result<Lock> {
        let lock = Lock::try_exclusive(&self.home.task(&task.id).join("running"))?;
        let is_unchanged = self.store.pending(&task.id)?.is_some_and(|pending| !pending.is_open());
        lock.filter(|_| is_unchanged).ok_or_else(|| self.in_use(task))
    }

    fn in_use(&self, task: &Task) -> Error {
        let id = &task.id;
        match self.store.pending(id) {
            Ok(Some(pending)) if pending.is_open() => Error::new(
                format!("task {task} has {pending}"),
                format!(
                    "see them with `kule diff {id}`, or throw them away with `kule rm --force {id}`"
                ),
            ),
            _ => Error::new(
                format!("task {task} is running"),
                format!("let it finish, or end it with `kule rm --force {id}`"),
            ),
        }
    }

    fn holdings(&self, task: &Task) -> Result<Removed> {
        let held = self.hold(task)?;
        let look = held.look()?;
        let pending = self.store.pending(&task.id)?.unwrap_or(look.meaning.pending());
        Ok(Removed { pending, ignored: look.ignored, home: held.home_changes()? })
    }

    pub(crate) fn discard(&self, task: &Task) -> Result<()> {
        self.discard_fork_of_base(task)?;
        let folder = self.home.task(&task.id);
        let _held_off = self.home.hold_off_gc()?;
        // A task whose folder is gone has neither lock nor keeper.
        let _lock = Lock::exclusive(&folder.join("lock"));
        let _ = Keeper::stop(&folder);
        self.store.transaction(Durability::Durable, || self.store.remove_task(&task.id))?;
        Ok(self.home.discard(&folder)?)
    }
}
