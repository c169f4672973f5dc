//! The first process of a run. It builds the sandbox around itself, and readies the command.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, Stdio};

use rustix::process::Resource;
use rustix::pty::OpenptFlags;

use super::renames::Renames;
use super::supervisor::Supervisor;
use super::trace::Trace;
use super::watch::Watch;
use super::{confine, sys, view};
use crate::error::During;
use crate::{Channel, Order, Part, Plan, Report, SetupError, Site, Stream};

pub(super) struct Init<'a> {
    pub(super) plan: &'a Plan,
    pub(super) site: &'a Site,
    pub(super) as_root: bool,
    pub(super) owner: Channel,
    pub(super) holder: Channel,
}

impl Init<'_> {
    pub(super) fn live(self, passed: Vec<OwnedFd>) {
        let _ = self.owner.send(&self.run(passed).unwrap_or_else(Report::Failed), &[]);
    }

    /// Returns the run's last report.
    fn run(&self, passed: Vec<OwnedFd>) -> Result<Report, SetupError> {
        let plan = self.plan;
        // Away from the keeper's session, so that no terminal of the host is this run's.
        rustix::process::setsid().during(Part::Process)?;
        if plan.own_network {
            sys::raise_loopback().during(Part::Network)?;
        }
        let disk = File::open(&self.site.scaffold).during(Part::Limits)?;
        let watch = Watch::start(&plan.limits, disk).during(Part::Limits)?;
        let join =
            |cgroup: &crate::AbsPath| File::options().write(true).open(cgroup.join("cgroup.procs"));
        let cgroup = plan.limits.cgroup.as_ref().map(join).transpose().during(Part::Limits)?;
        view::enter(&plan.mounts, self.site, self.as_root).during(Part::View)?;
        let renames = Renames::new(&plan.mounts, self.site).during(Part::View)?;
        // A process can have one listener. With a trace, the command gets it, and init has none.
        let listener = confine::confine(plan, renames.are_needed() && !plan.explain)?;
        // This also keeps the terminal from hanging up while the command has no descriptor of it.
        let terminal = plan
            .stdio
            .contains(&Stream::Terminal)
            .then(|| self.terminal())
            .transpose()
            .during(Part::Terminal)?;
        let mut command = self.command(passed, terminal.as_ref()).during(Part::Process)?;
        sys::start_as_job(&mut command, terminal.as_ref().map(AsFd::as_fd), cgroup);
        Supervisor {
            init: self,
            children: sys::child_signals().during(Part::Process)?,
            trace: plan.explain.then(|| Trace::new(plan)),
            listener,
            renames,
            watch,
        }
        .run(command)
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

        // The task may have removed or locked the folder that the user is in.
        let start = plan.cwd.ancestors().find(|folder| std::env::set_current_dir(folder).is_ok());
        command.envs(start.map(|folder| ("PWD", folder)));
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(plan.umask));
        let mut limit = rustix::process::getrlimit(Resource::Nofile);
        limit.current = plan.open_files.into_iter().chain(limit.maximum).min();
        rustix::process::setrlimit(Resource::Nofile, limit)?;
        Ok(command)
    }
}
