//! A project's hooks. They run in the sandbox, as its checks do.

use std::fs;

use super::{CheckState, Checked, Errand};
use crate::settings::{Check, Hooks, Project};
use crate::{Engine, Error, ErrorKind, Openings, Result, Task};

/// Holds the `setup` command that has succeeded in a task.
const SET_UP: &str = "set-up";
const TOLD_LINES: usize = 5;

impl Engine {
    /// Runs `setup` unless it has succeeded. A failure is told of, and stops nothing, since the next run may be meant to mend it.
    pub fn set_up(&self, task: &Task, errand: Errand<'_>) -> Result<()> {
        self.run_setup(task, errand)?.inspect(|failed| self.tell_of_hook(failed));
        Ok(())
    }

    pub fn after_turn(&self, task: &Task, errand: Errand<'_>) -> Result<()> {
        let Some(command) = self.hooks(task)?.after_turn else { return Ok(()) };
        self.run_hook(task, "after_turn", command, errand)?
            .inspect(|failed| self.tell_of_hook(failed));
        Ok(())
    }

    /// Call it before the review that is to be committed, since the hook may change the copy.
    pub fn before_commit(&self, task: &Task, errand: Errand<'_>) -> Result<()> {
        let Some(command) = self.hooks(task)?.before_commit else { return Ok(()) };
        if self.review(task)?.effects.is_empty() {
            return Ok(());
        }
        self.set_up(task, errand)?;
        self.run_hook(task, "before_commit", command, errand)?.map_or(Ok(()), |failed| {
            let message = format!(
                "the project's before_commit hook failed ({}), so nothing was applied",
                failed.summary
            );
            let hint = format!(
                "mend it in the task, or pass it by with `kule commit {} --no-verify`",
                task.id
            );
            Err(Error::new(message, hint).with_details(failed.output).of_kind(ErrorKind::NotGreen))
        })
    }

    pub(crate) fn needs_setup(&self, task: &Task, hooks: &Hooks) -> bool {
        hooks.setup.is_some()
            && fs::read_to_string(self.home.task(&task.id).join(SET_UP)).ok() != hooks.setup
    }

    /// Returns the failure, if there is one.
    pub(super) fn run_setup(&self, task: &Task, errand: Errand<'_>) -> Result<Option<Checked>> {
        if errand.openings.no_setup {
            return Ok(None);
        }
        let hooks = self.hooks(task)?;
        let Some(command) = &hooks.setup else { return Ok(None) };
        let alone = self.turn_at(task, "setting-up", errand)?;
        if alone.is_none() || !self.needs_setup(task, &hooks) {
            return Ok(None);
        }
        // A service may need what this installs.
        let openings = &Openings { no_services: true, ..errand.openings.clone() };
        let failed =
            self.run_hook(task, "setup", command.clone(), Errand { openings, ..errand })?;
        if failed.is_none() {
            fs::write(self.home.task(&task.id).join(SET_UP), command)?;
        }
        Ok(failed)
    }

    fn run_hook(
        &self,
        task: &Task,
        name: &str,
        run: String,
        errand: Errand<'_>,
    ) -> Result<Option<Checked>> {
        let checked =
            self.run_check(task, &Check { name: name.into(), run, ..Check::default() }, errand)?;
        self.save_step(task, &format!("the {name} hook"))?;
        Ok(Some(checked).filter(|checked| checked.state != CheckState::Passed))
    }

    fn tell_of_hook(&self, Checked { name, summary, output, .. }: &Checked) {
        self.front.notice(&format!("the project's {name} hook failed ({summary})"));
        for line in &output[output.len().saturating_sub(TOLD_LINES)..] {
            self.front.notice(&format!("{name}: {line}"));
        }
    }

    fn hooks(&self, task: &Task) -> Result<Hooks> {
        Ok(Project::in_base(&self.hold(task)?.base_view()?)?.hooks)
    }
}
