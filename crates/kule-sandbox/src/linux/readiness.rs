//! Telling that a service has finished starting, when it has no way to say so.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

use super::processes::{Process, processes};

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
    pub fn has_come(&mut self) -> bool {
        let all: Vec<Process> = processes().collect();
        let cpu = all.iter().map(|process| process.cpu).sum();
        if std::mem::replace(&mut self.cpu, cpu) != cpu || all.iter().any(Process::is_busy) {
            self.busy_at = Instant::now();
        }
        let quiet = self.busy_at.elapsed();
        quiet > QUIET_WITHOUT_PORT || (quiet > QUIET && listens(&all))
    }
}

fn listens(all: &[Process]) -> bool {
    // Each table, the column and value that mean listening, and the column of the inode.
    const TABLES: [(&str, usize, &str, usize); 3] =
        [("tcp", 3, "0A", 9), ("tcp6", 3, "0A", 9), ("unix", 3, "00010000", 6)];
    let mut listening = HashSet::new();
    for (table, column, value, inode) in TABLES {
        let text = fs::read(format!("/proc/net/{table}")).unwrap_or_default();
        for line in String::from_utf8_lossy(&text).lines() {
            let field = |at| line.split_whitespace().nth(at);
            let socket = field(inode).filter(|_| field(column) == Some(value));
            listening.extend(socket.map(|inode| format!("socket:[{inode}]")));
        }
    }
    let open = all.iter().flat_map(|process| fs::read_dir(format!("/proc/{}/fd", process.pid)));
    open.flatten()
        .filter_map(|fd| fs::read_link(fd.ok()?.path()).ok())
        .any(|target| target.to_str().is_some_and(|target| listening.contains(target)))
}
