//! Holding a run's processes still while Kule writes in their copy.

use std::collections::HashSet;
use std::fs;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

/// Stops every process of this PID namespace, closes `paused` to say so, and resumes them when `hold` closes.
///
/// A shell that sees its child stop takes that for Ctrl-Z. So parents stop first, and go on last.
pub(super) fn pause(paused: OwnedFd, hold: &OwnedFd) {
    let mut stopped = Vec::new();
    let mut seen = HashSet::from([1]);
    loop {
        let next: Vec<(i32, Status)> = processes()
            .filter(|(pid, status)| !seen.contains(pid) && seen.contains(&status.parent))
            .collect();
        if next.is_empty() {
            break;
        }
        let before = stopped.len();
        for (pid, status) in next {
            seen.insert(pid);
            // A job that the user suspended stays so.
            if status.runs && signal(pid, Signal::STOP) {
                stopped.push(pid);
            }
        }
        // One that waits in the kernel stops before it runs again, so the wait for it is short.
        for _ in 0..200 {
            if !stopped[before..].iter().any(|&pid| status(pid).is_some_and(|status| status.runs)) {
                break;
            }
            std::thread::sleep(Duration::from_micros(250));
        }
    }
    drop(paused);
    let _ = rustix::io::retry_on_intr(|| rustix::io::read(hold, &mut [0; 1]));
    for &pid in stopped.iter().rev() {
        signal(pid, Signal::CONT);
    }
}

struct Status {
    runs: bool,
    parent: i32,
}

fn processes() -> impl Iterator<Item = (i32, Status)> {
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter_map(|pid| Some((pid, status(pid)?)))
}

fn status(pid: i32) -> Option<Status> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name comes first, in brackets, and can hold anything.
    let after_name = stat.iter().rposition(|&byte| byte == b')')? + 1;
    let mut fields = str::from_utf8(&stat[after_name..]).ok()?.split_whitespace();
    Some(Status {
        runs: !matches!(fields.next()?, "T" | "t" | "Z" | "X"),
        parent: fields.next()?.parse().ok()?,
    })
}

fn signal(pid: i32, signal: Signal) -> bool {
    Pid::from_raw(pid).is_some_and(|pid| kill_process(pid, signal).is_ok())
}
