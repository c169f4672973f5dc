//! Making a task from another.

use std::sync::Arc;

use kule_tree::Overrides;

use crate::copy::Held;
use crate::restore::{put_back, to_roll_back};
use crate::store::Durability;
use crate::{Engine, Result, Task};

impl Engine {
    /// Makes a task that starts as `source` is now, or as it was at a step. Ignored changes stay behind.
    pub fn fork(&self, source: &Task, step: Option<u32>, name: Option<&str>) -> Result<Task> {
        name.map(|name| self.check_name(&source.workspace, name)).transpose()?;
        let from = self.hold(source)?;
        let (state, base) = match step {
            Some(step) => from.state_at(step)?,
            None => from.look().map(|look| (look.state, look.base_id))?,
        };
        let task = from.fork(&state, base, name)?;
        if step.is_some() {
            let mended = self.hold(&task).and_then(|held| held.roll_back_ignored());
            mended.inspect_err(|_| drop(self.discard(&task)))?;
        }
        Ok(task)
    }

    /// Makes a hidden task that is as `source` would be with none of its changes. It has one at a time.
    pub(crate) fn fork_of_base(&self, source: &Task) -> Result<Task> {
        self.discard_fork_of_base(source)?;
        let from = self.hold(source)?;
        let base = from.base_id()?;
        from.fork(&self.store.base(base)?.overrides.into(), base, Some(&source.name_of_base()))
    }

    /// One that a killed Kule left.
    pub(super) fn discard_fork_of_base(&self, source: &Task) -> Result<()> {
        self.store
            .tasks_matching(&source.name_of_base())?
            .iter()
            .try_for_each(|left| self.discard(left))
    }
}

impl Held<'_> {
    /// Steps hold no ignored paths, so a copy made from one lacks those that its base has taken in.
    fn roll_back_ignored(&self) -> Result<()> {
        let paths = Vec::from_iter(self.look()?.ignored.into_iter().map(|ignored| ignored.path));
        if paths.is_empty() {
            return Ok(());
        }
        put_back(&self.pen()?, to_roll_back(&self.look_including(&paths)?, &paths))
    }

    fn fork(&self, state: &Arc<Overrides>, base: Option<i64>, name: Option<&str>) -> Result<Task> {
        let (engine, source) = (self.engine, self.task);
        let mut base = engine.store.base(base)?;
        base.commits.clear();
        let task = engine.add_task(&self.spec, name, source.allow, Some(&source.id))?;
        let fill = || {
            let held = engine.hold(&task)?;
            if self.was_marked()? {
                held.set_marked()?;
            }
            held.restore(&held.pen()?, &held.look()?, state)?;
            engine.store.transaction(Durability::Durable, || held.set_base(&base))?;
            held.save_step(&held.look()?, &format!("fork of {}", source.id), Durability::Relaxed)
                .map(drop)
        };
        fill().inspect_err(|_| drop(engine.discard(&task)))?;
        Ok(task)
    }
}

impl Task {
    /// No user can choose a name that starts with `-`.
    fn name_of_base(&self) -> String {
        format!("-base of {}", self.id)
    }
}

/// Leaves out the forks in which checks are tried.
pub(super) fn visible(mut tasks: Vec<Task>) -> Vec<Task> {
    tasks.retain(|task| !task.name.as_ref().is_some_and(|name| name.starts_with('-')));
    tasks
}
