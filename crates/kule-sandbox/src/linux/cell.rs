//! One run's sandbox. Init builds it around itself, and the command inherits it.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Child, Command};
use std::sync::mpsc;
use std::time::Duration;

use super::renames::Renames;
use super::room::Need;
use super::trace::Trace;
use super::{Processes, confine, filter, sys, view};
use crate::error::During;
use crate::run::{Init, wait};
use crate::{AbsPath, Channel, Part, Plan, SetupError, Site, Wanted};

pub(crate) struct Cell {
    pub processes: Processes,
    /// The list of processes that the command joins.
    cgroup: Option<File>,
    listener: Option<OwnedFd>,
    renames: Renames,
    trace: Option<Trace>,
}

impl Cell {
    pub fn enter(plan: &mut Plan, site: &Site, as_root: bool) -> Result<Self, SetupError> {
        if plan.own_network {
            sys::raise_loopback().during(Part::Network)?;
        }
        // When the machine runs out of memory, the kernel picks a task's process before the user's.
        let _ = fs::write("/proc/self/oom_score_adj", "500");
        let join = |cgroup: &AbsPath| File::options().write(true).open(cgroup.join("cgroup.procs"));
        let cgroup = plan.limits.cgroup.as_ref().map(join).transpose().during(Part::Limits)?;
        view::enter(&plan.mounts, site, as_root).during(Part::View)?;
        let renames = Renames::new(&plan.mounts, site).during(Part::View)?;
        // A process can have one listener. With a trace, the command gets it, and init has none.
        let listener = confine::confine(plan, renames.are_needed() && !plan.explain)?;
        let trace = plan.explain.then(|| Trace::new(plan));
        Ok(Self { processes: Processes, cgroup, listener, renames, trace })
    }

    pub fn spawn(
        &mut self,
        command: &mut Command,
        _terminal: Option<BorrowedFd<'_>>,
        init: &Init<'_>,
    ) -> Result<io::Result<Child>, SetupError> {
        if let Some(cgroup) = self.cgroup.take() {
            sys::start_in_cgroup(command, cgroup);
        }
        if self.trace.is_some() {
            self.spawn_traced(command, &init.holder)
        } else {
            Ok(command.spawn())
        }
    }

    /// A filter binds only the thread that installs it, and what that starts. So init's own calls are not held.
    fn spawn_traced(
        &mut self,
        command: &mut Command,
        holder: &Channel,
    ) -> Result<io::Result<Child>, SetupError> {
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
                    self.look_at_held_call(holder);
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

    /// Readable when a system call is held.
    pub fn held_calls(&self) -> Option<BorrowedFd<'_>> {
        self.listener.as_ref().map(AsFd::as_fd)
    }

    pub fn look_at_held_call(&mut self, holder: &Channel) {
        let Some(listener) = &self.listener else { return };
        let Ok(call) = sys::next_notification(listener) else { return };
        if let Some(trace) = &mut self.trace {
            trace.look(&call);
        }
        let need = Need { call: call.id, folders: self.renames.folders_moved_by(&call) };
        if need.folders.is_empty() || holder.send(&need, &[listener.as_fd()]).is_err() {
            sys::resume_call(listener, call.id);
        }
    }

    /// What the run wanted in vain, if its plan asks for that.
    pub fn finish(self) -> Option<Vec<Wanted>> {
        self.trace.map(Trace::finish)
    }
}
