//! Running a project's checks in a task. They come from the base, so the task cannot loosen them.

mod base;
mod command;
mod found;
mod hooks;

use std::collections::BTreeMap;
use std::time::Duration;

use kule_git::Globs;
use kule_tree::Lock;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub use self::command::Errand;
use crate::copy::Look;
use crate::settings::{Check, CheckKind, Project};
use crate::{Engine, Error, Result, Review, Subject, Task, TreePath};

/// How a task's checks last went.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
pub struct Verification {
    pub results: Vec<Checked>,
    /// The copy has changed since one of them ran.
    pub is_stale: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Checked {
    pub name: String,
    pub command: String,
    pub state: CheckState,
    /// Such as `exit code 1`, or a measure's number.
    pub summary: String,
    /// The last lines of one that failed, safe to print.
    pub output: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Passed,
    Failed,
    /// It fails without the task's changes too.
    FailedBefore,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Which {
    /// Those whose paths have changed, unless they have run on this content.
    Due,
    All,
    OfKind(CheckKind),
}

/// What a copy holds, as far as checks care.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    base: Option<i64>,
    digest: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    results: Vec<(Content, Checked)>,
    /// Whether each check passes on the base, for those that have been tried there.
    on_base: BTreeMap<String, bool>,
    /// That base, and the folders of packages that the task had then.
    tried_on: (Option<i64>, Vec<TreePath>),
}

pub const FOLLOW_UPS: u32 = 3;

impl Engine {
    /// `None` if the project has no checks, and no hook for after a turn.
    pub fn content_to_check(&self, task: &Task) -> Result<Option<Content>> {
        let project = self.project_of(task)?;
        let has_any = !project.checks.is_empty() || project.hooks.after_turn.is_some();
        has_any.then(|| Ok(Content::of(&self.hold(task)?.look()?))).transpose()
    }

    /// `starts` hears of each check by name. `None` if it was cancelled.
    pub fn verify(
        &self,
        task: &Task,
        which: Which,
        errand: Errand<'_>,
        starts: &mut dyn FnMut(&str),
    ) -> Result<Option<Verification>> {
        let Some(_alone) = self.turn_at(task, "checking", errand)? else { return Ok(None) };
        let (checks, mut stored) = (self.project_of(task)?.checks, self.stored_checks(task)?);
        let mut review = self.review(task)?;
        let wanted: Vec<&Check> =
            checks.iter().filter(|check| which.takes(check, &review)).collect();
        let is_wanted = |checked: &Checked| wanted.iter().any(|check| check.name == checked.name);
        // An ignored file, such as a package that was missing, may have mended a failure.
        let holds =
            |checked: &Checked| checked.state != CheckState::Failed || review.ignored().is_empty();
        let now = Content::of(&review.look);
        stored.results.retain(|(content, checked)| match (which, is_wanted(checked)) {
            (Which::Due, true) => holds(checked),
            (Which::Due, false) => *content == now,
            (Which::OfKind(_), false) => true,
            _ => false,
        });
        if which == Which::All {
            stored.on_base.clear();
        }
        // A check can change the copy, as by writing a lockfile. Then they run once more.
        for _ in 0..2 {
            let content = Content::of(&review.look);
            stored.results.retain(|(of, checked)| *of == content || !is_wanted(checked));
            let has_run = |check: &&Check| {
                stored.results.iter().any(|(_, checked)| checked.name == check.name)
            };
            let due: Vec<&Check> = wanted.iter().copied().filter(|check| !has_run(check)).collect();
            if due.is_empty() {
                break;
            }
            for check in due {
                starts(&check.name);
                let checked = self.judge_check(check, &review, &mut stored, errand)?;
                if (errand.is_cancelled)() {
                    return Ok(None);
                }
                stored.results.push((content.clone(), checked));
            }
            review = self.review(task)?;
        }
        stored
            .results
            .sort_by_key(|(_, checked)| checks.iter().position(|check| check.name == checked.name));
        self.store.set_checks(&task.id, &stored)?;
        stored.results.retain(|(_, checked)| is_wanted(checked));
        Ok(Some(stored.seen_from(&review)))
    }

    /// Runs every check anew, as the user asks.
    pub fn verify_all(
        &self,
        task: &Task,
        errand: Errand<'_>,
        starts: &mut dyn FnMut(&str),
    ) -> Result<Verification> {
        if self.project_of(task)?.checks.is_empty() {
            return Err(Error::new(
                format!("task {task} has no checks"),
                "put test = \"COMMAND\" under [checks] in your .kule/project.toml, then `kule sync`",
            ));
        }
        self.set_up(task, errand)?;
        let cancelled =
            || Error::new("the checks were cancelled", "run them again when you are ready");
        self.verify(task, Which::All, errand, starts)?.ok_or_else(cancelled)
    }

    fn judge_check(
        &self,
        check: &Check,
        review: &Review,
        stored: &mut Stored,
        errand: Errand<'_>,
    ) -> Result<Checked> {
        if let Some(structure) = &check.structure {
            let faults =
                structure.faults(review.effects.iter().filter_map(|effect| effect.new_file()));
            return Ok(Checked::of(check, faults.is_empty(), String::new(), faults));
        }
        let mut checked = self.run_check(&review.task, check, errand)?;
        if checked.state == CheckState::Passed || (errand.is_cancelled)() {
            return Ok(checked);
        }
        let tried_on = (
            review.look.base_id,
            Vec::from_iter(review.installed().map(|folder| folder.path.clone())),
        );
        if stored.tried_on != tried_on {
            (stored.on_base, stored.tried_on) = (BTreeMap::new(), tried_on);
        }
        let passes = match stored.on_base.get(&check.name) {
            Some(&passes) => passes,
            None if review.effects.is_empty() && review.ignored().is_empty() => false,
            None => self.passes_on_base(&review.task, check, &stored.tried_on.1, errand)?,
        };
        stored.on_base.insert(check.name.clone(), passes);
        checked.state = if passes { CheckState::Failed } else { CheckState::FailedBefore };
        Ok(checked)
    }

    /// The last results, if there are any.
    pub fn verification(&self, review: &Review) -> Result<Verification> {
        Ok(self.stored_checks(&review.task)?.seen_from(review))
    }

    /// How often an agent is told of checks that fail, unless the user says otherwise for a run.
    pub fn usual_follow_ups(&self) -> Result<u32> {
        Ok(self.config()?.follow_ups.unwrap_or(FOLLOW_UPS))
    }

    fn project_of(&self, task: &Task) -> Result<Project> {
        self.with_found_checks(&task.workspace, &self.hold(task)?.base_view()?)
    }

    fn stored_checks(&self, task: &Task) -> Result<Stored> {
        let stored = self.store.checks(&task.id)?.map(|json| serde_json::from_str(&json));
        Ok(stored.transpose().map_err(std::io::Error::from)?.unwrap_or_default())
    }

    /// Waits until nobody else does this job in the task. `None` if it was cancelled first.
    fn turn_at(&self, task: &Task, job: &str, errand: Errand<'_>) -> Result<Option<Lock>> {
        while !(errand.is_cancelled)() {
            match Lock::try_exclusive(&self.home.task(&task.id).join(job))? {
                None => std::thread::sleep(Duration::from_millis(20)),
                lock => return Ok(lock),
            }
        }
        Ok(None)
    }
}

impl Verification {
    /// Those that the task's changes made fail.
    pub fn failures(&self) -> impl Iterator<Item = &Checked> {
        self.results.iter().filter(|checked| checked.state == CheckState::Failed)
    }

    pub fn is_green(&self) -> bool {
        self.failures().next().is_none()
    }
}

impl Which {
    fn takes(self, check: &Check, review: &Review) -> bool {
        let is_touched = || {
            let globs = Globs::new(&check.when);
            let files =
                review.effects.iter().filter(|effect| matches!(effect.subject, Subject::File(_)));
            files.flat_map(|effect| effect.paths()).any(|path| globs.cover(path, false))
        };
        match self {
            Self::Due => check.when.is_empty() || is_touched(),
            Self::All => true,
            Self::OfKind(kind) => check.kind() == kind,
        }
    }
}

impl Content {
    fn of(look: &Look) -> Self {
        Self { base: look.base_id, digest: look.digest.clone() }
    }
}

impl Stored {
    fn seen_from(self, review: &Review) -> Verification {
        let now = Content::of(&review.look);
        Verification {
            is_stale: self.results.iter().any(|(content, _)| *content != now),
            results: self.results.into_iter().map(|(_, checked)| checked).collect(),
        }
    }
}
