//! Holding a run's processes still while Kule writes in their copy.

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::process::Signal;

use super::{Process, State};
use crate::os::Processes;

/// Stops every process of the run, closes `paused` to say so, and resumes them when `hold` closes.
///
/// A shell that sees its child stop takes that for Ctrl-Z. So parents stop first, and go on last.
pub(super) fn pause(processes: &Processes, paused: OwnedFd, hold: &OwnedFd) {
    let mut stopped = Vec::new();
    let mut seen = HashSet::new();
    loop {
        let next: Vec<Process> = processes
            .all()
            .filter(|process| !seen.contains(&process.pid))
            .filter(|process| process.is_topmost() || seen.contains(&process.parent))
            .collect();
        if next.is_empty() {
            break;
        }
        let before = stopped.len();
        for process in next {
            seen.insert(process.pid);
            // A job that the user suspended stays so.
            if process.state != State::Still && process.signal(Signal::STOP) {
                stopped.push(process);
            }
        }
        // One that waits in the kernel stops before it runs again, so the wait for it is short.
        let still_runs =
            |old: &Process| processes.read(old.pid).is_some_and(|now| now.state != State::Still);
        for _ in 0..200 {
            if !stopped[before..].iter().any(still_runs) {
                break;
            }
            std::thread::sleep(Duration::from_micros(250));
        }
    }
    drop(paused);
    let _ = rustix::io::retry_on_intr(|| rustix::io::read(hold, &mut [0; 1]));
    for process in stopped.iter().rev() {
        process.signal(Signal::CONT);
    }
}
