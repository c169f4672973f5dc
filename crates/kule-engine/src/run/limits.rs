//! The limits of one run, and who holds it to them.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use kule_sandbox::Cgroup;
use serde::Serialize;

use crate::gc::disk_use;
use crate::{Limits, Result};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct InForce {
    /// Those that the user has set.
    #[serde(flatten)]
    pub limits: Limits,
    /// The kernel holds memory and processes to them. Otherwise Kule looks several times a second.
    pub cgroup: bool,
}

pub const USUAL_PROCESSES: u64 = kule_sandbox::Limits::PROCESSES;

pub(super) fn of_sandbox(Limits { time, memory, processes, .. }: Limits) -> kule_sandbox::Limits {
    kule_sandbox::Limits {
        time,
        memory,
        processes: processes.unwrap_or(USUAL_PROCESSES),
        cgroup: None,
    }
}

/// Joining a cgroup takes milliseconds, so a run gets one only for a limit that the user has set.
pub(crate) fn cgroup_for(limits: Limits) -> Option<Cgroup> {
    limits.memory.or(limits.processes).and_then(|_| Cgroup::create(&of_sandbox(limits)))
}

/// Calls `exceeded` if `folder` takes more than `most` bytes before the result is dropped.
pub(super) fn watch_disk(
    folder: PathBuf,
    most: u64,
    exceeded: impl FnOnce() + Send + 'static,
) -> Result<Sender<()>> {
    const TICK: Duration = Duration::from_millis(100);
    let (watching, over) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut wait = TICK;
        while over.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
            let started = Instant::now();
            if disk_use(&folder) > most {
                return exceeded();
            }
            // Walking a large task must not slow its work.
            wait = (20 * started.elapsed()).clamp(TICK, 50 * TICK);
        }
    })?;
    Ok(watching)
}
