//! Checking a machine by trying its sandbox, and a project for what would get in a task's way.

mod boundaries;
mod machine;
mod probe;
mod project;

use serde::Serialize;

pub(crate) use self::probe::{PROBE, probe};
pub(crate) use self::project::has_manifest;
use crate::{Engine, Place, Result};

#[derive(Debug, Serialize)]
pub struct Checkup {
    pub boundaries: Vec<Finding>,
    pub machine: Vec<Finding>,
    /// `None` outside a project.
    pub project: Option<Vec<Finding>>,
}

/// Its text may hold names from a project: escape it before showing it.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub health: Health,
    pub what: String,
    /// Lines to follow, most of them commands.
    pub fix: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Note,
    Fail,
}

impl Engine {
    pub fn check_up(&mut self, place: &Place) -> Result<Checkup> {
        self.settle()?;
        let (boundaries, backend) = self.try_boundaries();
        let is_project = backend.is_some() && self.is_project(place.workspace());
        Ok(Checkup {
            boundaries,
            machine: self.check_machine(backend, place.workspace()),
            project: is_project.then(|| self.check_project(place.workspace())),
        })
    }
}

impl Checkup {
    pub fn is_sound(&self) -> bool {
        let mut all =
            self.boundaries.iter().chain(&self.machine).chain(self.project.iter().flatten());
        all.all(|finding| finding.health != Health::Fail)
    }
}

impl Finding {
    fn new(health: Health, what: impl ToString) -> Self {
        Self { health, what: what.to_string(), fix: Vec::new() }
    }

    fn with_fix(self, lines: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { fix: lines.into_iter().map(|line| line.to_string()).collect(), ..self }
    }

    fn of_error(error: crate::Error) -> Self {
        Self::new(Health::Fail, error.message).with_fix([error.hint])
    }
}
