//! Init's work while the command runs: orders, pauses, held calls and limits. It ends all that is left.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Command};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use super::init::Init;
use super::processes::processes;
use super::readiness::Readiness;
use super::renames::{Folder, Renames};
use super::trace::Trace;
use super::watch::Watch;
use super::{filter, pause, sys};
use crate::error::During;
use crate::{Exit, Order, Part, Report, Role, SetupError};

pub(super) struct Supervisor<'a> {
    pub init: &'a Init<'a>,
    pub listener: Option<OwnedFd>,
    pub children: OwnedFd,
    pub renames: Renames,
    pub trace: Option<Trace>,
    pub watch: Watch<'a>,
}

/// Asks the holder to make folders of the copy movable, and then to resume a held call. Comes with the listener.
#[derive(Serialize, Deserialize)]
pub(super) struct Need {
    pub(super) call: u64,
    pub(super) folders: Vec<Folder>,
}

const TICK: Duration = Duration::from_millis(100);
const STARTING_TICK: Duration = Duration::from_millis(20);
/// How long a service has to shut down by itself.
const GRACE: Duration = Duration::from_secs(5);

impl Supervisor<'_> {
    /// Returns the run's last report.
    pub fn run(mut self, mut command: Command) -> Result<Report, SetupError> {
        let spawned =
            if self.trace.is_some() { self.spawn_traced(&mut command)? } else { command.spawn() };
        // The command's output ends only when this process's copies of its streams are closed.
        drop(command);
        let last = match spawned {
            Ok(child) => {
                self.tell(Report::Started);
                let exit = self.supervise(Pid::from_child(&child));
                sys::kill_namespace();
                while rustix::process::wait(WaitOptions::empty()).is_ok() {}
                Report::Ended(exit.unwrap_or(Exit::Signal(libc::SIGKILL as u8)))
            }
            Err(error) => Report::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)),
        };
        if let Some(trace) = self.trace.take() {
            self.tell(Report::Wanted(trace.finish()));
        }
        Ok(last)
    }

    /// A filter binds only the thread that installs it, and what that starts. So init's own calls are not held.
    fn spawn_traced(&mut self, command: &mut Command) -> Result<io::Result<Child>, SetupError> {
        let (program, (sender, installed)) =
            (filter::tracing(self.renames.are_needed()), mpsc::channel());
        std::thread::scope(|scope| {
            let spawning = scope.spawn(move || {
                let listener = sys::install_filter(&program, true);
                let is_installed = listener.is_ok();
                let _ = sender.send(listener);
                is_installed.then(|| command.spawn())
            });
            self.listener = installed.recv().during(Part::Seccomp)?.during(Part::Seccomp)?;
            while !spawning.is_finished() {
                if let Some(listener) = &self.listener
                    && wait([listener.as_fd()], Duration::from_millis(1)) == Some([true])
                {
                    self.look_at_held_call();
                }
            }
            spawning
                .join()
                .ok()
                .flatten()
                .ok_or("the command's thread failed")
                .during(Part::Process)
        })
    }

    /// Serves the run until the command ends. `None` if it must be ended.
    fn supervise(&mut self, job: Pid) -> Option<Exit> {
        let mut readiness = (self.init.plan.role == Role::Service).then(Readiness::new);
        let (mut next_look, mut deadline) = (Instant::now() + STARTING_TICK, None);
        loop {
            let Init { owner, holder, .. } = self.init;
            let listener = self.listener.as_ref().unwrap_or(&self.children);
            let [call, child, order, pause] = wait(
                [listener.as_fd(), self.children.as_fd(), owner.as_fd(), holder.as_fd()],
                next_look.saturating_duration_since(Instant::now()),
            )?;
            if pause {
                // All that the holder ever asks for is a pause.
                let [paused, hold] = holder.receive::<()>().ok()??.1.try_into().ok()?;
                pause::pause(paused, &hold);
                continue;
            }
            if call {
                self.look_at_held_call();
            }
            if child && let Some(exit) = self.reap(job) {
                return Some(exit);
            }
            if order {
                match owner.receive().ok()??.0 {
                    Order::Signal(signal) => signal_job(job, Signal::from_named_raw(signal)?),
                    Order::ShutDown => {
                        signal_job(job, Signal::TERM);
                        let orphans = processes().filter(|process| process.parent == 1);
                        orphans.for_each(|process| _ = process.signal(Signal::TERM));
                        deadline = Some(Instant::now() + GRACE);
                    }
                    Order::Go | Order::Kill => return None,
                }
            }
            let now = Instant::now();
            if now < next_look {
                continue;
            } else if let Some(limit) = self.watch.exceeded() {
                self.tell(Report::Exceeded(limit));
                return None;
            } else if deadline.is_some_and(|deadline| now > deadline) {
                return None;
            } else if readiness.take_if(|readiness| readiness.has_come()).is_some() {
                self.tell(Report::Ready);
            }
            // Looking at many processes must not slow their work.
            let tick = if readiness.is_some() { STARTING_TICK } else { TICK };
            next_look = Instant::now() + (100 * now.elapsed()).clamp(tick, 5 * tick);
        }
    }

    fn look_at_held_call(&mut self) {
        let Some(listener) = &self.listener else { return };
        let Ok(call) = sys::next_notification(listener) else { return };
        if let Some(trace) = &mut self.trace {
            trace.look(&call);
        }
        let need = Need { call: call.id, folders: self.renames.folders_moved_by(&call) };
        if need.folders.is_empty() || self.init.holder.send(&need, &[listener.as_fd()]).is_err() {
            sys::resume_call(listener, call.id);
        }
    }

    /// A service whose command succeeds lasts as long as what that left running.
    fn reap(&self, job: Pid) -> Option<Exit> {
        let _ = rustix::io::read(&self.children, &mut [0; 1024]);
        let (is_service, mut has_started) = (self.init.plan.role != Role::Command, false);
        loop {
            let (pid, status) =
                match rustix::process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                    Ok(Some(changed)) => changed,
                    Ok(None) => break,
                    Err(_) => return Some(Exit::Code(0)),
                };
            match (status.exit_status(), status.terminating_signal()) {
                _ if pid != job => {}
                (Some(0), _) if is_service => has_started = true,
                // The shell around a server dies first, and the server still gets its time.
                (_, Some(libc::SIGTERM)) if is_service => {}
                (Some(code), _) => return Some(Exit::Code(code as u8)),
                (_, Some(signal)) => return Some(Exit::Signal(signal as u8)),
                _ => self.tell(Report::Stopped),
            }
        }
        if has_started && self.init.plan.role == Role::ServiceThatTells {
            self.tell(Report::Ready);
        }
        None
    }

    fn tell(&self, report: Report) {
        let _ = self.init.owner.send(&report, &[]);
    }
}

/// Says which of `fds` can be read, once one can or `time` has passed.
fn wait<const N: usize>(fds: [impl AsFd; N], time: Duration) -> Option<[bool; N]> {
    let mut polled = fds.each_ref().map(|fd| PollFd::new(fd, PollFlags::IN));
    let time = Timespec::try_from(time).ok()?;
    rustix::io::retry_on_intr(|| poll(&mut polled, Some(&time))).ok()?;
    Some(polled.map(|fd| !fd.revents().is_empty()))
}

fn signal_job(job: Pid, signal: Signal) {
    let _ = rustix::process::kill_process_group(job, signal)
        .or_else(|_| rustix::process::kill_process(job, signal));
}
