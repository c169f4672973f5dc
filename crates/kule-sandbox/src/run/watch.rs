//! Holding a run to its limits. Init looks several times a second, and the kernel has a ceiling behind it.

use std::fs::File;
use std::io;
use std::time::Instant;

use rustix::process::{Resource, getrlimit, setrlimit};

use crate::os::Processes;
use crate::{Exceeded, Limits};

pub(super) struct Watch {
    limits: Limits,
    started: Instant,
    /// A folder on the disk that holds the task, and how much of that must stay free.
    disk: (File, u64),
}

/// Room above the limit, so that init sees it passed before forks start to fail.
const PROCESS_SLACK: u64 = 400;
const SPARE_DISK: u64 = 1 << 30;

impl Watch {
    /// Call it with the namespace's capabilities, and before the view hides the kernel's settings.
    pub fn start(limits: Limits, disk: File) -> io::Result<Self> {
        let ceiling = limits.processes + PROCESS_SLACK;
        if !Processes::set_ceiling(ceiling) {
            // This counts more than the run's processes, and does not hold root.
            let mut limit = getrlimit(Resource::Nproc);
            limit.current = limit.current.into_iter().chain([ceiling + Limits::PROCESSES]).min();
            limit.maximum = limit.current;
            setrlimit(Resource::Nproc, limit)?;
        }
        let spare = SPARE_DISK.min(free_space(&disk)? / 2);
        Ok(Self { limits, started: Instant::now(), disk: (disk, spare) })
    }

    pub fn exceeded(&self, processes: &Processes) -> Option<Exceeded> {
        let Limits { time, memory, processes: most, cgroup } = &self.limits;
        if time.is_some_and(|time| self.started.elapsed() > time) {
            return Some(Exceeded::Time);
        } else if free_space(&self.disk.0).is_ok_and(|free| free < self.disk.1) {
            return Some(Exceeded::SpareDisk);
        }
        let (mut all, mut threads) = (Vec::new(), 0);
        for process in processes.all() {
            threads += process.threads;
            if threads > *most {
                return Some(Exceeded::Processes);
            }
            all.push(process);
        }
        let memory = memory.filter(|_| cgroup.is_none())?;
        processes.use_more(&all, memory).then_some(Exceeded::Memory)
    }
}

fn free_space(folder: &File) -> io::Result<u64> {
    let disk = rustix::fs::fstatvfs(folder)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}
