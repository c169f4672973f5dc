//! The other processes of a run, as its init sees them in `/proc`.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

#[derive(Clone, Copy)]
pub(super) struct Process {
    pub pid: i32,
    pub parent: i32,
    state: u8,
    pub threads: u64,
    /// In clock ticks, with those of the children that it has waited for.
    pub cpu: u64,
}

pub(super) fn processes() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| pid != 1).filter_map(Process::read)
}

impl Process {
    pub fn read(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name comes first, in brackets, and can hold anything.
        let after_name = stat.iter().rposition(|&byte| byte == b')')? + 1;
        let fields: Vec<&str> =
            str::from_utf8(&stat[after_name..]).ok()?.split_whitespace().take(18).collect();
        let number = |at: usize| fields.get(at)?.parse::<u64>().ok();
        Some(Self {
            pid,
            state: *fields.first()?.as_bytes().first()?,
            parent: number(1)? as i32,
            cpu: (11..15).map(number).sum::<Option<u64>>()?,
            threads: number(17)?,
        })
    }

    /// It has neither stopped nor ended.
    pub fn runs(&self) -> bool {
        !b"TtZX".contains(&self.state)
    }

    /// It wants the processor, or waits for the disk.
    pub fn is_busy(&self) -> bool {
        b"RD".contains(&self.state)
    }

    pub fn signal(&self, signal: Signal) -> bool {
        Pid::from_raw(self.pid).is_some_and(|pid| kill_process(pid, signal).is_ok())
    }

    /// The sum of some lines of one of its files that counts in kB, in bytes.
    pub fn memory(&self, file: &str, lines: &[&str]) -> Option<u64> {
        let text = fs::read(format!("/proc/{}/{file}", self.pid)).ok()?;
        let size = |line: &str| {
            let (name, rest) = line.split_once(':')?;
            lines.contains(&name).then(|| rest.trim_end_matches("kB").trim().parse::<u64>().ok())?
        };
        Some(String::from_utf8_lossy(&text).lines().filter_map(size).sum::<u64>() << 10)
    }
}
