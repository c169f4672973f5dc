//! A run's processes. One can leave its parent and its session, but not its profile, which has the run's mark.

use std::collections::HashSet;
use std::ffi::{CString, NulError};

use rustix::process::{Pid, Signal, kill_process};

use super::sys;
use crate::run::{Process, State};

#[derive(Clone)]
pub(crate) struct Processes {
    mark: CString,
}

impl Processes {
    pub(super) fn marked(mark: &str) -> Result<Self, NulError> {
        Ok(Self { mark: CString::new(mark)? })
    }

    /// A process outside any sandbox may look up every name, so a second one must be refused.
    pub(super) fn includes(&self, pid: i32) -> bool {
        sys::may_look_up(pid, &self.mark) == Some(true)
            && sys::may_look_up(pid, c"kule.none") == Some(false)
    }

    pub fn all(&self) -> impl Iterator<Item = Process> {
        sys::pids().into_iter().filter(|&pid| self.includes(pid)).filter_map(|pid| self.read(pid))
    }

    pub fn read(&self, pid: i32) -> Option<Process> {
        let libc::proc_taskallinfo { pbsd, ptinfo } = sys::process_info(pid)?;
        Some(Process {
            pid,
            parent: pbsd.pbi_ppid as i32,
            state: match pbsd.pbi_status {
                libc::SSTOP | libc::SZOMB => State::Still,
                _ if ptinfo.pti_numrunning > 0 => State::Busy,
                _ => State::Waiting,
            },
            threads: ptinfo.pti_threadnum as u64,
            cpu: ptinfo.pti_total_user + ptinfo.pti_total_system,
        })
    }

    /// One that forks and ends between two looks leaves a new number, so this goes on until there is none.
    pub fn end_all(&self) {
        let mut seen = HashSet::new();
        loop {
            let new = Vec::from_iter(sys::pids().into_iter().filter(|&pid| seen.insert(pid)));
            if new.is_empty() {
                return;
            }
            let own = new.into_iter().filter(|&pid| self.includes(pid)).filter_map(Pid::from_raw);
            own.for_each(|pid| _ = kill_process(pid, Signal::KILL));
        }
    }

    /// The kernel counts only by user.
    pub fn set_ceiling(_: u64) -> bool {
        false
    }

    pub fn use_more(&self, all: &[Process], limit: u64) -> bool {
        all.iter().filter_map(|process| sys::footprint(process.pid)).sum::<u64>() > limit
    }

    /// This is not looked for, so a service is ready when it has been quiet for longer.
    pub fn any_listens(&self, _: &[Process]) -> bool {
        false
    }
}
