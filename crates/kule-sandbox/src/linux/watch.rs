//! Holding a run to its limits. Init looks several times a second, and the kernel has a ceiling behind it.

use std::fs::{self, File};
use std::io;
use std::time::Instant;

use rustix::process::{Resource, getrlimit, setrlimit};

use super::processes::{Process, processes};
use crate::{Exceeded, Limits};

pub(super) struct Watch<'a> {
    limits: &'a Limits,
    started: Instant,
    /// A folder on the disk that holds the task, and how much of that must stay free.
    disk: (File, u64),
}

/// Room above the limit, so that init sees it passed before forks start to fail.
const PROCESS_SLACK: u64 = 400;
const SPARE_DISK: u64 = 1 << 30;

impl<'a> Watch<'a> {
    /// Call it with the namespace's capabilities, and before the view hides the kernel's settings.
    pub fn start(limits: &'a Limits, disk: File) -> io::Result<Self> {
        let ceiling = limits.processes + PROCESS_SLACK;
        if !(has_own_pid_max()
            && fs::write("/proc/sys/kernel/pid_max", ceiling.to_string()).is_ok())
        {
            // This counts the processes of all the task's runs, and does not hold root.
            let mut limit = getrlimit(Resource::Nproc);
            limit.current = limit.current.into_iter().chain([ceiling + Limits::PROCESSES]).min();
            limit.maximum = limit.current;
            setrlimit(Resource::Nproc, limit)?;
        }
        // When the machine runs out of memory, the kernel picks a task's process before the user's.
        let _ = fs::write("/proc/self/oom_score_adj", "500");
        let spare = SPARE_DISK.min(free_space(&disk)? / 2);
        Ok(Self { limits, started: Instant::now(), disk: (disk, spare) })
    }

    pub fn exceeded(&self) -> Option<Exceeded> {
        let Limits { time, memory, processes: most, cgroup } = self.limits;
        if time.is_some_and(|time| self.started.elapsed() > time) {
            return Some(Exceeded::Time);
        } else if free_space(&self.disk.0).is_ok_and(|free| free < self.disk.1) {
            return Some(Exceeded::SpareDisk);
        }
        let (mut all, mut threads) = (Vec::new(), 0);
        for process in processes() {
            threads += process.threads;
            if threads > *most {
                return Some(Exceeded::Processes);
            }
            all.push(process);
        }
        let memory = memory.filter(|_| cgroup.is_none())?;
        uses_more(&all, memory).then_some(Exceeded::Memory)
    }
}

/// Before Linux 6.14 the setting is the whole machine's, and root could change it from here.
pub fn has_own_pid_max() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let numbers = release.split(|letter: char| !letter.is_ascii_digit());
    numbers.take(2).map(|number| number.parse().unwrap_or(0)).ge([6, 14])
}

fn free_space(folder: &File) -> io::Result<u64> {
    let disk = rustix::fs::fstatvfs(folder)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

fn uses_more(all: &[Process], limit: u64) -> bool {
    let shared = rustix::fs::statvfs("/dev/shm")
        .map_or(0, |shm| (shm.f_blocks - shm.f_bfree).saturating_mul(shm.f_frsize));
    // The rough figure counts a page once for each process that has it. The exact one is slow to get.
    let rough = |process: &Process| process.memory("status", &["RssAnon", "RssShmem", "VmSwap"]);
    let exact = |process: &Process| {
        process.memory("smaps_rollup", &["Pss_Anon", "SwapPss"]).or_else(|| rough(process))
    };
    let mapped = |process: &Process| process.memory("smaps_rollup", &["Pss_Shmem"]);
    let sum = |size: &dyn Fn(&Process) -> Option<u64>| all.iter().filter_map(size).sum::<u64>();
    shared + sum(&rough) > limit && shared.max(sum(&mapped)) + sum(&exact) > limit
}
