//! One of a run's processes, as its init last saw it.

use rustix::process::{Pid, Signal, getpid, kill_process};

#[derive(Clone, Copy)]
pub(crate) struct Process {
    pub pid: i32,
    pub parent: i32,
    pub state: State,
    pub threads: u64,
    /// Grows when it uses the processor.
    pub cpu: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    /// It wants the processor, or waits for the disk.
    Busy,
    Waiting,
    /// It has stopped or ended.
    Still,
}

impl Process {
    /// It is the command, or its parent has ended.
    pub fn is_topmost(&self) -> bool {
        [1, getpid().as_raw_pid()].contains(&self.parent)
    }

    pub fn signal(&self, signal: Signal) -> bool {
        Pid::from_raw(self.pid).is_some_and(|pid| kill_process(pid, signal).is_ok())
    }
}
