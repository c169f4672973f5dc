//! Telling that a service has finished starting, when it has no way to say so.

use std::time::{Duration, Instant};

use super::{Process, State};
use crate::os::Processes;

pub(super) struct Readiness {
    cpu: u64,
    busy_at: Instant,
}

/// A database listens a moment before it takes queries, and a script may start it twice.
const QUIET: Duration = Duration::from_millis(150);
/// Some services, such as a file watcher, never listen.
const QUIET_WITHOUT_PORT: Duration = Duration::from_secs(3);

impl Readiness {
    pub fn new() -> Self {
        Self { cpu: 0, busy_at: Instant::now() }
    }

    /// Call it often.
    pub fn has_come(&mut self, processes: &Processes) -> bool {
        let all: Vec<Process> = processes.all().collect();
        let cpu = all.iter().map(|process| process.cpu).sum();
        if std::mem::replace(&mut self.cpu, cpu) != cpu
            || all.iter().any(|process| process.state == State::Busy)
        {
            self.busy_at = Instant::now();
        }
        let quiet = self.busy_at.elapsed();
        quiet > QUIET_WITHOUT_PORT || (quiet > QUIET && processes.any_listens(&all))
    }
}
