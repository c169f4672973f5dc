//! The first process of a run. It builds the sandbox around itself, starts the command, and ends all that is left.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Resource, Signal, WaitOptions};
use rustix::pty::OpenptFlags;
use serde::{Deserialize, Serialize};

use super::renames::{Folder, Renames};
use super::{confine, pause, sys, view};
use crate::error::During;
use crate::{Channel, Exit, Order, Part, Plan, Report, SetupError, Site, Stream};

pub(super) struct Init<'a> {
    pub(super) plan: &'a Plan,
    pub(super) site: &'a Site,
    pub(super) as_root: bool,
    pub(super) owner: Channel,
    pub(super) holder: Channel,
}

/// Asks the holder to make folders of the copy movable, and then to resume a held call. Comes with the listener.
#[derive(Serialize, Deserialize)]
pub(super) struct Need {
    pub(super) call: u64,
    pub(super) folders: Vec<Folder>,
}

struct Ready {
    command: Command,
    listener: Option<OwnedFd>,
    children: OwnedFd,
    renames: Renames,
    /// Keeps the terminal from hanging up while the command has no descriptor of it.
    _terminal: Option<OwnedFd>,
}

impl Init<'_> {
    pub(super) fn live(self, passed: Vec<OwnedFd>) {
        let last = match self.set_up(passed) {
            Ok(ready) => self.run(ready),
            Err(error) => Report::Failed(error),
        };
        let _ = self.owner.send(&last, &[]);
    }

    fn set_up(&self, passed: Vec<OwnedFd>) -> Result<Ready, SetupError> {
        // Away from the keeper's session, so that no terminal of the host is this run's.
        rustix::process::setsid().during(Part::Process)?;
        if self.plan.own_network {
            sys::raise_loopback().during(Part::Network)?;
        }
        view::enter(&self.plan.mounts, self.site, self.as_root).during(Part::View)?;
        let renames = Renames::new(&self.plan.mounts, self.site).during(Part::View)?;
        let listener = confine::confine(self.plan, renames.are_needed())?;
        let terminal = self
            .plan
            .stdio
            .contains(&Stream::Terminal)
            .then(|| self.terminal())
            .transpose()
            .during(Part::Terminal)?;
        let command = self.command(passed, terminal.as_ref()).during(Part::Process)?;
        Ok(Ready {
            command,
            listener,
            children: sys::child_signals().during(Part::Process)?,
            renames,
            _terminal: terminal,
        })
    }

    fn terminal(&self) -> io::Result<OwnedFd> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = rustix::pty::openpt(flags)?;
        rustix::pty::unlockpt(&master)?;
        let terminal = rustix::pty::ioctl_tiocgptpeer(&master, flags)?;
        rustix::process::ioctl_tiocsctty(&terminal)?;
        self.owner.send(&Report::Terminal, &[master.as_fd()])?;
        match self.owner.receive()? {
            Some((Order::Go, _)) => Ok(terminal),
            _ => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }

    fn command(&self, passed: Vec<OwnedFd>, terminal: Option<&OwnedFd>) -> io::Result<Command> {
        let plan = self.plan;
        let (program, arguments) = plan.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut passed = passed.into_iter();
        let mut stream = |stream: Stream| -> io::Result<Stdio> {
            let fd = match stream {
                Stream::Passed => passed.next(),
                Stream::Null => {
                    Some(File::options().read(true).write(true).open("/dev/null")?.into())
                }
                Stream::Terminal => terminal.map(OwnedFd::try_clone).transpose()?,
            };
            Ok(fd.ok_or(io::ErrorKind::InvalidInput)?.into())
        };
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(plan.env.iter().cloned());
        command
            .stdin(stream(plan.stdio[0])?)
            .stdout(stream(plan.stdio[1])?)
            .stderr(stream(plan.stdio[2])?);
        sys::start_as_job(&mut command, terminal.map(AsFd::as_fd));

        // The task may have removed or locked the folder that the user is in.
        let start = plan.cwd.ancestors().find(|folder| std::env::set_current_dir(folder).is_ok());
        command.envs(start.map(|folder| ("PWD", folder)));
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(plan.umask));
        let mut limit = rustix::process::getrlimit(Resource::Nofile);
        limit.current = plan.open_files.into_iter().chain(limit.maximum).min();
        rustix::process::setrlimit(Resource::Nofile, limit)?;
        Ok(command)
    }

    fn run(&self, Ready { mut command, listener, children, renames, _terminal }: Ready) -> Report {
        let job = match command.spawn() {
            Ok(child) => Pid::from_child(&child),
            Err(error) => return Report::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)),
        };
        // The command's output ends only when this process's copies of its streams are closed.
        drop(command);
        let _ = self.owner.send(&Report::Started, &[]);
        let exit = self
            .supervise(job, listener.as_ref(), &children, &renames)
            .unwrap_or(Exit::Signal(libc::SIGKILL as u8));
        sys::kill_namespace();
        while rustix::process::wait(WaitOptions::empty()).is_ok() {}
        Report::Ended(exit)
    }

    /// Serves the run until the command ends. `None` if it must be ended.
    fn supervise(
        &self,
        job: Pid,
        listener: Option<&OwnedFd>,
        children: &OwnedFd,
        renames: &Renames,
    ) -> Option<Exit> {
        loop {
            let mut polled = [
                listener.unwrap_or(children).as_fd(),
                children.as_fd(),
                self.owner.as_fd(),
                self.holder.as_fd(),
            ]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            rustix::io::retry_on_intr(|| poll(&mut polled, None)).ok()?;
            let [rename, child, order, holder] = polled.map(|fd| !fd.revents().is_empty());
            if holder {
                // All that the holder ever asks for is a pause.
                let [paused, hold] =
                    <[OwnedFd; 2]>::try_from(self.holder.receive::<()>().ok()??.1).ok()?;
                pause::pause(paused, &hold);
                continue;
            }
            if rename
                && let Some(listener) = listener
                && let Ok(call) = sys::next_notification(listener)
            {
                let need = Need { call: call.id, folders: renames.folders_moved_by(&call) };
                if need.folders.is_empty() || self.holder.send(&need, &[listener.as_fd()]).is_err()
                {
                    sys::resume_call(listener, call.id);
                }
            }
            if child && let Some(exit) = self.reap(job, children) {
                return Some(exit);
            }
            if order {
                let (Order::Signal(signal), _) = self.owner.receive().ok()?? else { return None };
                let signal = Signal::from_named_raw(signal)?;
                let _ = rustix::process::kill_process_group(job, signal)
                    .or_else(|_| rustix::process::kill_process(job, signal));
            }
        }
    }

    fn reap(&self, job: Pid, children: &OwnedFd) -> Option<Exit> {
        let _ = rustix::io::read(children, &mut [0; 1024]);
        while let Ok(Some((pid, status))) =
            rustix::process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED)
        {
            match (status.exit_status(), status.terminating_signal()) {
                _ if pid != job => {}
                (Some(code), _) => return Some(Exit::Code(code as u8)),
                (_, Some(signal)) => return Some(Exit::Signal(signal as u8)),
                _ => drop(self.owner.send(&Report::Stopped, &[])),
            }
        }
        None
    }
}
