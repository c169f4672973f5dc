//! Running a project's checks in a task. They come from the base, so the task cannot loosen them.

use std::collections::BTreeMap;

use kule_git::Globs;
use serde::{Deserialize, Serialize};

use crate::run::{Captured, Unattended};
use crate::settings::{Check, Project};
use crate::{Engine, Openings, Result, Review, Subject, Task};

/// How a task's checks went, on one content of its copy.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    pub results: Vec<Checked>,
    /// The copy has changed since.
    pub is_stale: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    pub name: String,
    pub command: String,
    pub state: CheckState,
    /// Such as `exit code 1`, or a measure's number.
    pub summary: String,
    /// The last lines of one that failed, safe to print.
    pub output: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Passed,
    Failed,
    /// It fails without the task's changes too.
    FailedBefore,
}

#[derive(Clone, Copy)]
pub struct Verifying<'a> {
    /// Run every check, even if it has run on this content or none of its paths has changed.
    pub all: bool,
    pub openings: &'a Openings,
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

/// What a copy holds, as far as checks care.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    base: Option<i64>,
    digest: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    content: Content,
    results: Vec<Checked>,
    /// Whether each check passes on the base, for those that have been tried there.
    on_base: BTreeMap<String, bool>,
}

const KEPT_LINES: usize = 40;

impl Engine {
    /// `None` if the project has no checks.
    pub fn content_to_check(&self, task: &Task) -> Result<Option<Content>> {
        let has_checks = !self.checks(task)?.is_empty();
        has_checks.then(|| Ok(Content::of(&self.review(task)?))).transpose()
    }

    /// `starts` hears of each check by name. `None` if it was cancelled.
    pub fn verify(
        &self,
        task: &Task,
        how: Verifying<'_>,
        starts: &mut dyn FnMut(&str),
    ) -> Result<Option<Verification>> {
        let (checks, mut stored) = (self.checks(task)?, self.stored_checks(task)?);
        // A check can change the copy, as by writing a lockfile. Then they run once more.
        for is_first in [true, false] {
            let review = self.review(task)?;
            let content = Content::of(&review);
            if stored.content == content && !(how.all && is_first) {
                break;
            }
            if stored.content.base != content.base || how.all {
                stored.on_base.clear();
            }
            let due: Vec<&Check> =
                checks.iter().filter(|check| how.all || is_due(check, &review)).collect();
            let is_base = review.effects.is_empty() && review.ignored().is_empty();
            drop(review);

            let mut results = Vec::new();
            for check in due {
                starts(&check.name);
                let mut checked = self.run_check(task, check, how)?;
                if checked.state == CheckState::Failed && !(how.is_cancelled)() {
                    let passes = match stored.on_base.get(&check.name) {
                        Some(&passes) => passes,
                        None => !is_base && self.passes_on_base(task, check, how)?,
                    };
                    stored.on_base.insert(check.name.clone(), passes);
                    checked.state =
                        if passes { CheckState::Failed } else { CheckState::FailedBefore };
                }
                if (how.is_cancelled)() {
                    return Ok(None);
                }
                results.push(checked);
            }
            stored = Stored { content, results, ..stored };
            self.store.set_checks(&task.id, &stored)?;
        }
        Ok(Some(stored.seen_from(&self.review(task)?)))
    }

    /// The last results, if there are any.
    pub(crate) fn verification(&self, review: &Review) -> Result<Verification> {
        Ok(self.stored_checks(&review.task)?.seen_from(review))
    }

    /// How often an agent is told of checks that fail, unless the user says otherwise for a run.
    pub fn usual_follow_ups(&self) -> Result<u32> {
        Ok(self.config()?.follow_ups.unwrap_or(3))
    }

    fn checks(&self, task: &Task) -> Result<Vec<Check>> {
        Ok(Project::in_base(&self.hold(task)?.base_view()?)?.checks)
    }

    fn stored_checks(&self, task: &Task) -> Result<Stored> {
        let stored = self.store.checks(&task.id)?.map(|json| serde_json::from_str(&json));
        Ok(stored.transpose().map_err(std::io::Error::from)?.unwrap_or_default())
    }

    fn passes_on_base(&self, task: &Task, check: &Check, how: Verifying<'_>) -> Result<bool> {
        let base = self.fork_of_base(task)?;
        let checked = self.run_check(&base, check, how);
        self.discard(&base)?;
        self.sweep_later(crate::gc::Sweep::Trash);
        Ok(checked?.state == CheckState::Passed)
    }

    fn run_check(&self, task: &Task, check: &Check, how: Verifying<'_>) -> Result<Checked> {
        let run = Unattended {
            argv: ["/bin/sh", "-c", &check.run].map(Into::into).into(),
            openings: Openings { publish: Vec::new(), explain: false, ..how.openings.clone() },
            mounts: Vec::new(),
            keeps_apart: check.is_measure(),
            is_cancelled: how.is_cancelled,
        };
        let Captured { exit, ran, output, complaints } = self.capture(task, run)?;
        let mut output = output.lines(KEPT_LINES);
        let (passes, summary) = match exit.code() {
            _ if ran.exceeded.is_some() => (false, "it passed one of the run's limits".into()),
            0 if check.is_measure() => measured(check, output.last().map_or("", String::as_str)),
            0 => (true, String::new()),
            code => (false, format!("exit code {code}")),
        };
        output.extend(complaints.lines(KEPT_LINES));
        Ok(Checked {
            name: check.name.clone(),
            command: check.run.clone(),
            state: if passes { CheckState::Passed } else { CheckState::Failed },
            summary,
            output: if passes { Vec::new() } else { output },
        })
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

impl Content {
    fn of(review: &Review) -> Self {
        Self { base: review.look.base_id, digest: review.digest().into() }
    }
}

impl Stored {
    fn seen_from(self, review: &Review) -> Verification {
        let is_stale = !self.results.is_empty() && self.content != Content::of(review);
        Verification { results: self.results, is_stale }
    }
}

fn is_due(check: &Check, review: &Review) -> bool {
    let globs = Globs::new(&check.when);
    let files = review.effects.iter().filter(|effect| matches!(effect.subject, Subject::File(_)));
    check.when.is_empty()
        || files.flat_map(|effect| effect.paths()).any(|path| globs.cover(path, false))
}

fn measured(check: &Check, line: &str) -> (bool, String) {
    let number = line.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    match (number.filter(|number| number.is_finite()), check.min, check.max) {
        (None, ..) => (false, "its last line is not a number".into()),
        (Some(number), Some(min), _) if number < min => (false, format!("{number}, under {min}")),
        (Some(number), _, Some(max)) if number > max => (false, format!("{number}, over {max}")),
        (Some(number), ..) => (true, number.to_string()),
    }
}
