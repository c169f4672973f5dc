//! The other processes of a run, as its init sees them in `/proc`.

use std::collections::HashSet;
use std::fs;

use super::sys;
use crate::run::{Process, State};

pub(crate) struct Processes;

impl Processes {
    pub fn all(&self) -> impl Iterator<Item = Process> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(|&pid| pid != 1).filter_map(|pid| self.read(pid))
    }

    pub fn read(&self, pid: i32) -> Option<Process> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name comes first, in brackets, and can hold anything.
        let after_name = stat.iter().rposition(|&byte| byte == b')')? + 1;
        let fields: Vec<&str> =
            str::from_utf8(&stat[after_name..]).ok()?.split_whitespace().take(18).collect();
        let number = |at: usize| fields.get(at)?.parse::<u64>().ok();
        Some(Process {
            pid,
            state: match *fields.first()? {
                "R" | "D" => State::Busy,
                "T" | "t" | "Z" | "X" => State::Still,
                _ => State::Waiting,
            },
            parent: number(1)? as i32,
            // With the time of the children that it has waited for.
            cpu: (11..15).map(number).sum::<Option<u64>>()?,
            threads: number(17)?,
        })
    }

    pub fn end_all(&self) {
        sys::kill_namespace();
    }

    /// Says whether the kernel now refuses the run more processes than this.
    pub fn set_ceiling(most: u64) -> bool {
        has_own_pid_max() && fs::write("/proc/sys/kernel/pid_max", most.to_string()).is_ok()
    }

    pub fn use_more(&self, all: &[Process], limit: u64) -> bool {
        let shared = rustix::fs::statvfs("/dev/shm")
            .map_or(0, |shm| (shm.f_blocks - shm.f_bfree).saturating_mul(shm.f_frsize));
        // The rough figure counts a page once for each process that has it. The exact one is slow to get.
        let rough =
            |process: &Process| process.memory("status", &["RssAnon", "RssShmem", "VmSwap"]);
        let exact = |process: &Process| {
            process.memory("smaps_rollup", &["Pss_Anon", "SwapPss"]).or_else(|| rough(process))
        };
        let mapped = |process: &Process| process.memory("smaps_rollup", &["Pss_Shmem"]);
        let sum = |size: &dyn Fn(&Process) -> Option<u64>| all.iter().filter_map(size).sum::<u64>();
        shared + sum(&rough) > limit && shared.max(sum(&mapped)) + sum(&exact) > limit
    }

    pub fn any_listens(&self, all: &[Process]) -> bool {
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
}

impl Process {
    /// The sum of some lines of one of its files that counts in kB, in bytes.
    fn memory(&self, file: &str, lines: &[&str]) -> Option<u64> {
        let text = fs::read(format!("/proc/{}/{file}", self.pid)).ok()?;
        let size = |line: &str| {
            let (name, rest) = line.split_once(':')?;
            lines.contains(&name).then(|| rest.trim_end_matches("kB").trim().parse::<u64>().ok())?
        };
        Some(String::from_utf8_lossy(&text).lines().filter_map(size).sum::<u64>() << 10)
    }
}

/// Before Linux 6.14 the setting is the whole machine's, and root could change it from here.
pub fn has_own_pid_max() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let numbers = release.split(|letter: char| !letter.is_ascii_digit());
    numbers.take(2).map(|number| number.parse().unwrap_or(0)).ge([6, 14])
}
