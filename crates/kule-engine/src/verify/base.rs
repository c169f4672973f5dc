//! Finding out whether a check fails without a task's changes too.

use std::time::Duration;

use super::{CheckState, Errand};
use crate::gc::Sweep;
use crate::settings::Check;
use crate::{Engine, Openings, Outcome, Result, Task, TreePath};

impl Engine {
    /// Tries it in a throwaway fork. The folder may lack packages that the task `installed`, so a second try has those.
    pub(super) fn passes_on_base(
        &self,
        task: &Task,
        check: &Check,
        installed: &[TreePath],
        errand: Errand<'_>,
    ) -> Result<bool> {
        // Nobody can see the fork to answer for it, so it gets what the user has opened to the task.
        let opened = self.connections(task)?.into_iter().filter(|tally| {
            tally.sum.outcome == Outcome::Passed && tally.sum.rule == kule_policy::REMEMBERED
        });
        let hosts =
            opened.map(|tally| tally.sum.target()).chain(errand.openings.hosts.clone()).collect();
        let openings = &Openings { hosts, patience: Duration::ZERO, ..errand.openings.clone() };
        let (base, errand) = (self.fork_of_base(task)?, Errand { openings, ..errand });
        let passes =
            || Result::Ok(self.run_check(&base, check, errand)?.state == CheckState::Passed);
        let tried = (|| {
            self.run_setup(&base, errand)?;
            Ok(passes()?
                || (!installed.is_empty() && self.lend(installed, task, &base)? && passes()?))
        })();
        self.discard(&base)?;
        self.sweep_later(Sweep::Trash);
        tried
    }

    /// Says whether that changed anything.
    fn lend(&self, folders: &[TreePath], from: &Task, to: &Task) -> Result<bool> {
        let _held_off = self.home.hold_off_gc()?;
        let lent = self.hold(from)?.look_including(folders)?.state;
        let held = self.hold(to)?;
        let (pen, look) = (held.pen()?, held.look_including(folders)?);
        let has_place = |folder: &&TreePath| {
            folder.parent().is_root()
                || look
                    .after
                    .node_at(&folder.parent())
                    .is_ok_and(|node| node.is_some_and(|node| node.is_folder()))
        };
        let folders: Vec<&TreePath> = folders.iter().filter(has_place).collect();
        let is_lent = |path: &TreePath| folders.iter().any(|folder| path.starts_with(folder));
        let mut state = (*look.state).clone();
        state.retain(|path, _| !is_lent(path));
        state.extend(
            lent.iter()
                .filter(|(path, _)| is_lent(path))
                .map(|(path, node)| (path.clone(), node.clone())),
        );
        Ok(held.restore(&pen, &look, &state.into())? > 0)
    }
}
