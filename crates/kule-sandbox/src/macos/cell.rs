//! One run's sandbox. The command enters it between fork and exec.

use std::ffi::{CString, OsStr};
use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Instant, SystemTime};

use super::{Processes, sys};
use crate::error::During;
use crate::run::Init;
use crate::seatbelt::{Layout, profile, refusals, stage};
use crate::sys::SingleThreaded;
use crate::{AbsPath, Channel, Part, Plan, SetupError, Site, Wanted};

pub(crate) struct Cell {
    pub processes: Processes,
    layout: Layout,
    mark: String,
    /// Holds the files that Kule makes for the run, and goes with it.
    stage: AbsPath,
    /// If its plan asks what it was refused.
    traced_since: Option<Instant>,
}

impl Cell {
    pub fn enter(plan: &mut Plan, site: &Site, as_root: bool) -> Result<Self, SetupError> {
        if as_root {
            return Err("macOS cannot take root's privileges away; run Kule as yourself")
                .during(Part::Seatbelt);
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mark = format!("kule.run.{}.{}", std::process::id(), now.as_micros());
        let folder = site.scaffold.join(&mark);
        fs::create_dir(&folder).during(Part::View)?;
        let cell = Self {
            processes: Processes::marked(&mark).during(Part::Process)?,
            layout: Layout::of(plan, site, &folder),
            mark,
            stage: folder,
            traced_since: plan.explain.then(Instant::now),
        };
        stage(&cell.layout).during(Part::View).map(|()| cell)
    }

    pub fn spawn(
        &mut self,
        command: &mut Command,
        terminal: Option<BorrowedFd<'_>>,
        _: &Init<'_>,
    ) -> Result<io::Result<Child>, SetupError> {
        let name = terminal.map(|terminal| rustix::termios::ttyname(terminal, Vec::new()));
        let name = name.transpose().during(Part::Terminal)?;
        let terminal = name.as_ref().map(|name| Path::new(OsStr::from_bytes(name.as_bytes())));
        let profile =
            CString::new(profile(&self.layout, &self.mark, terminal)).during(Part::Seatbelt)?;
        let processes = self.processes.clone();
        let confine = move || {
            sys::enter_sandbox(&profile)?;
            // Otherwise nothing could pause or end what the command starts.
            processes
                .includes(std::process::id() as i32)
                .then_some(())
                .ok_or_else(|| "its mark does not show".to_owned())
        };
        // A failure before exec comes back as a bare number.
        let (mut complaints, complain) = UnixStream::pair().during(Part::Process)?;
        complaints.set_nonblocking(true).during(Part::Process)?;
        let single = SingleThreaded::check().during(Part::Process)?;
        sys::before_exec(single, command, move || {
            confine().map_err(|why| {
                let _ = (&complain).write_all(why.as_bytes());
                io::ErrorKind::PermissionDenied.into()
            })
        });
        let (spawned, mut why) = (command.spawn(), Vec::new());
        let _ = complaints.read_to_end(&mut why);
        if why.is_empty() {
            Ok(spawned)
        } else {
            Err(String::from_utf8_lossy(&why)).during(Part::Seatbelt)
        }
    }

    /// Seatbelt holds none.
    pub fn held_calls(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    pub fn look_at_held_call(&mut self, _: &Channel) {}

    /// What the run wanted in vain, if its plan asks for that and the user may read the system log.
    pub fn finish(self) -> Option<Vec<Wanted>> {
        let minutes = self.traced_since?.elapsed().as_secs() / 60 + 2;
        let log = Command::new("/usr/bin/log")
            .args(["show", "--style", "compact", "--last", &format!("{minutes}m"), "--predicate"])
            .arg(format!("eventMessage CONTAINS \"{}\"", self.mark))
            .output()
            .ok()
            .filter(|log| log.status.success())?;
        Some(refusals(&String::from_utf8_lossy(&log.stdout), &self.layout))
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.stage);
    }
}

/// A descriptor that is readable when a child has ended or stopped.
pub(crate) fn child_signals() -> io::Result<OwnedFd> {
    let (signals, handler) = UnixStream::pair()?;
    signals.set_nonblocking(true)?;
    signal_hook::low_level::pipe::register(libc::SIGCHLD, handler)?;
    Ok(signals.into())
}
