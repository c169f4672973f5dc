//! The first process of a run. It sets up the sandbox, and readies the command.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, Stdio};

use super::supervisor::Supervisor;
use super::watch::Watch;
use crate::error::During;
use crate::os::{self, Cell};
use crate::{Channel, Order, Part, Plan, Report, SetupError, Site, Stream, host, sys};

pub(crate) struct Init<'a> {
    pub site: &'a Site,
    pub owner: Channel,
    pub holder: Channel,
}

impl Init<'_> {
    pub fn live(self, plan: Plan, as_root: bool, passed: Vec<OwnedFd>) {
        self.tell(self.run(plan, as_root, passed).unwrap_or_else(Report::Failed));
    }

    pub fn tell(&self, report: Report) {
        let _ = self.owner.send(&report, &[]);
    }

    /// Returns the run's last report.
    fn run(
        &self,
        mut plan: Plan,
        as_root: bool,
        passed: Vec<OwnedFd>,
    ) -> Result<Report, SetupError> {
        // Away from the keeper's session, so that no terminal of the host is this run's.
        rustix::process::setsid().during(Part::Process)?;
        let disk = File::open(&self.site.scaffold).during(Part::Limits)?;
        let watch = Watch::start(plan.limits.clone(), disk).during(Part::Limits)?;
        let mut cell = Cell::enter(&mut plan, self.site, as_root)?;
        // This also keeps the terminal from hanging up while the command has no descriptor of it.
        let terminal = plan
            .stdio
            .contains(&Stream::Terminal)
            .then(|| self.terminal())
            .transpose()
            .during(Part::Terminal)?;
        let mut command = command(&plan, passed, terminal.as_ref()).during(Part::Process)?;
        let terminal = terminal.as_ref().map(AsFd::as_fd);
        sys::start_as_job(&mut command, terminal);
        let children = os::child_signals().during(Part::Process)?;
        let spawned = cell.spawn(&mut command, terminal, self)?;
        // The command's output ends only when this process's copies of its streams are closed.
        drop(command);
        Ok(Supervisor { init: self, role: plan.role, cell, children, watch }.run(spawned))
    }

    fn terminal(&self) -> io::Result<OwnedFd> {
        let (master, terminal) = host::open_terminal()?;
        rustix::process::ioctl_tiocsctty(&terminal)?;
        self.owner.send(&Report::Terminal, &[master.as_fd()])?;
        match self.owner.receive()? {
            Some((Order::Go, _)) => Ok(terminal),
            _ => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }
}

fn command(plan: &Plan, passed: Vec<OwnedFd>, terminal: Option<&OwnedFd>) -> io::Result<Command> {
    let (program, arguments) = plan.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut passed = passed.into_iter();
    let mut stream = |stream: Stream| -> io::Result<Stdio> {
        let fd = match stream {
            Stream::Passed => passed.next(),
            Stream::Null => Some(File::options().read(true).write(true).open("/dev/null")?.into()),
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
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(plan.umask as _));
    host::allow_open_files(plan.open_files)?;
    Ok(command)
}
