//! Running one of a project's commands, and reading its result.

use super::{CheckState, Checked};
use crate::run::{Captured, Unattended};
use crate::settings::Check;
use crate::{Engine, Openings, Result, Task};

/// How Kule runs a project's commands on the user's behalf.
#[derive(Clone, Copy)]
pub struct Errand<'a> {
    pub openings: &'a Openings,
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

const KEPT_LINES: usize = 40;

impl Engine {
    pub(super) fn run_check(
        &self,
        task: &Task,
        check: &Check,
        errand: Errand<'_>,
    ) -> Result<Checked> {
        let run = Unattended {
            argv: ["/bin/sh", "-c", &check.run].map(Into::into).into(),
            openings: Openings {
                publish: Vec::new(),
                explain: false,
                no_setup: true,
                ..errand.openings.clone()
            },
            mounts: Vec::new(),
            keeps_apart: check.is_measure(),
            is_cancelled: errand.is_cancelled,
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
        Ok(Checked::of(check, passes, summary, output))
    }
}

impl Checked {
    pub(super) fn of(check: &Check, passes: bool, summary: String, output: Vec<String>) -> Self {
        Self {
            name: check.name.clone(),
            command: check.run.clone(),
            state: if passes { CheckState::Passed } else { CheckState::Failed },
            summary,
            output: if passes { Vec::new() } else { output },
        }
    }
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
