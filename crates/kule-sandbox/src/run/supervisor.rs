//! Init's work while the command runs: orders, pauses, held calls and limits. It ends all that is left.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions};

use super::readiness::Readiness;
use super::watch::Watch;
use super::{Init, Process, pause};
use crate::os::Cell;
use crate::{Exit, Order, Report, Role};

pub(super) struct Supervisor<'a> {
    pub init: &'a Init<'a>,
    pub role: Role,
    pub cell: Cell,
    pub children: OwnedFd,
    pub watch: Watch,
}

const TICK: Duration = Duration::from_millis(100);
const STARTING_TICK: Duration = Duration::from_millis(20);
/// How long a service has to shut down by itself.
const GRACE: Duration = Duration::from_secs(5);

impl Supervisor<'_> {
    /// Returns the run's last report.
    pub fn run(mut self, spawned: io::Result<Child>) -> Report {
        let last = match spawned {
            Ok(child) => {
                self.init.tell(Report::Started);
                let exit = self.supervise(Pid::from_child(&child));
                self.cell.processes.end_all();
                while rustix::process::wait(WaitOptions::empty()).is_ok() {}
                Report::Ended(exit.unwrap_or(Exit::Signal(libc::SIGKILL as u8)))
            }
            Err(error) => Report::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)),
        };
        if let Some(wanted) = self.cell.finish() {
            self.init.tell(Report::Wanted(wanted));
        }
        last
    }

    /// Serves the run until the command ends. `None` if it must be ended.
    fn supervise(&mut self, job: Pid) -> Option<Exit> {
        let mut readiness = (self.role == Role::Service).then(Readiness::new);
        let (mut next_look, mut deadline) = (Instant::now() + STARTING_TICK, None);
        loop {
            let Init { owner, holder, .. } = self.init;
            let listener = self.cell.held_calls().unwrap_or(self.children.as_fd());
            let [call, child, order, pause] = wait(
                [listener, self.children.as_fd(), owner.as_fd(), holder.as_fd()],
                next_look.saturating_duration_since(Instant::now()),
            )?;
            if pause {
                // All that the holder ever asks for is a pause.
                let [paused, hold] = holder.receive::<()>().ok()??.1.try_into().ok()?;
                pause::pause(&self.cell.processes, paused, &hold);
                continue;
            }
            if call {
                self.cell.look_at_held_call(holder);
            }
            if child && let Some(exit) = self.reap(job) {
                return Some(exit);
            }
            if order {
                match owner.receive().ok()??.0 {
                    Order::Signal(signal) => signal_job(job, Signal::from_named_raw(signal)?),
                    Order::ShutDown => {
                        signal_job(job, Signal::TERM);
                        let orphans = self.cell.processes.all().filter(Process::is_topmost);
                        orphans.for_each(|process| _ = process.signal(Signal::TERM));
                        deadline = Some(Instant::now() + GRACE);
                    }
                    Order::Go | Order::Kill => return None,
                }
            }
            let now = Instant::now();
            let processes = &self.cell.processes;
            if now < next_look {
                continue;
            } else if self.role != Role::Command
                && let Some(exit) = self.reap(job)
            {
                // Without a namespace, no signal tells that an orphan has ended.
                return Some(exit);
            } else if let Some(limit) = self.watch.exceeded(processes) {
                self.init.tell(Report::Exceeded(limit));
                return None;
            } else if deadline.is_some_and(|deadline| now > deadline) {
                return None;
            } else if readiness.take_if(|readiness| readiness.has_come(processes)).is_some() {
                self.init.tell(Report::Ready);
            }
            // Looking at many processes must not slow their work.
            let tick = if readiness.is_some() { STARTING_TICK } else { TICK };
            next_look = Instant::now() + (100 * now.elapsed()).clamp(tick, 5 * tick);
        }
    }

    /// A service whose command succeeds lasts as long as what that left running.
    fn reap(&self, job: Pid) -> Option<Exit> {
        let _ = rustix::io::read(&self.children, &mut [0; 1024]);
        let (is_service, mut has_started) = (self.role != Role::Command, false);
        loop {
            let (pid, status) =
                match rustix::process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                    Ok(Some(changed)) => changed,
                    Ok(None) => break,
                    Err(_) if self.cell.processes.all().next().is_some() => break,
                    Err(_) => return Some(Exit::Code(0)),
                };
            match (status.exit_status(), status.terminating_signal()) {
                _ if pid != job => {}
                (Some(0), _) if is_service => has_started = true,
                // The shell around a server dies first, and the server still gets its time.
                (_, Some(libc::SIGTERM)) if is_service => {}
                (Some(code), _) => return Some(Exit::Code(code as u8)),
                (_, Some(signal)) => return Some(Exit::Signal(signal as u8)),
                _ => self.init.tell(Report::Stopped),
            }
        }
        if has_started && self.role == Role::ServiceThatTells {
            self.init.tell(Report::Ready);
        }
        None
    }
}

/// Says which of `fds` can be read, once one can or `time` has passed.
pub(crate) fn wait<const N: usize>(fds: [impl AsFd; N], time: Duration) -> Option<[bool; N]> {
    let mut polled = fds.each_ref().map(|fd| PollFd::new(fd, PollFlags::IN));
    let time = Timespec::try_from(time).ok()?;
    rustix::io::retry_on_intr(|| poll(&mut polled, Some(&time))).ok()?;
    Some(polled.map(|fd| !fd.revents().is_empty()))
}

fn signal_job(job: Pid, signal: Signal) {
    let _ = rustix::process::kill_process_group(job, signal)
        .or_else(|_| rustix::process::kill_process(job, signal));
}
