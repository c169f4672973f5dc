//! A run that has started, and how it ended.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;

use kule_keeper::{KeeperError, Run};
use kule_sandbox::{Cgroup, Exceeded, Exit, Order, Report, Wanted};
use kule_tree::Lock;
use parking_lot::Mutex;

use super::explain::Explainer;
use super::{InForce, KeptAway, Tally, USUAL_PROCESSES};
use crate::{Engine, Error, ErrorKind, Happening, Limits, Result, Task, size};

/// Dropping it ends all of its processes.
pub struct Running {
    pub(super) run: Arc<Run>,
    pub(super) program: String,
    pub(super) connections: Option<JoinHandle<Vec<Tally>>>,
    pub(super) in_force: InForce,
    pub(super) cgroup: Option<Cgroup>,
    pub(super) exceeded: Arc<Mutex<Option<Exceeded>>>,
    pub(super) explainer: Option<Explainer>,
    pub(super) wanted: Mutex<Vec<Wanted>>,
    pub(super) _disk_watch: Option<Sender<()>>,
    pub(super) _live: Lock,
}

pub enum News {
    /// The master side of the run's terminal. The command starts at [`Order::Go`].
    Terminal(OwnedFd),
    Started,
    /// The command was suspended.
    Stopped,
    Ended(Exit),
}

/// What is known of a run when it is over.
#[derive(Debug, Default)]
pub struct Ran {
    pub connections: Vec<Tally>,
    pub in_force: InForce,
    /// The limit that ended it.
    pub exceeded: Option<Exceeded>,
    /// `None` unless it was asked for.
    pub kept_away: Option<Vec<KeptAway>>,
    pub(crate) wanted: Vec<Wanted>,
}

impl Engine {
    pub fn finish(&self, task: &Task, mut running: Running, exit: Option<Exit>) -> Ran {
        running.run.close_network();
        let connections = running.connections.take().and_then(|log| log.join().ok());

        let exceeded = running.exceeded.lock().or_else(|| running.cgroup.as_ref()?.exceeded());
        // The timeline is not worth failing a command that has run.
        let _ = exit.map(|exit| {
            self.store.note(&task.id, &Happening::Ended { code: exit.code(), exceeded })
        });
        let wanted = std::mem::take(running.wanted.get_mut());
        Ran {
            connections: connections.unwrap_or_default(),
            in_force: running.in_force,
            exceeded,
            kept_away: running.explainer.as_ref().map(|explainer| explainer.explain(&wanted)),
            wanted,
        }
    }
}

impl Ran {
    /// Tells of the limit that ended a run, if one did.
    pub fn failure(&self, task: &Task) -> Option<Error> {
        let (limit, limits) = (self.exceeded?, &self.in_force.limits);
        let (what, flag) = match limit {
            Exceeded::Time => (format!("it ran for over {}", limits.time_text()), "--timeout"),
            Exceeded::Memory => {
                (format!("it used over {} of memory", size(limits.memory.unwrap_or(0))), "--memory")
            }
            Exceeded::Processes => (
                format!(
                    "it had over {} processes and threads",
                    limits.processes.unwrap_or(USUAL_PROCESSES)
                ),
                "--processes",
            ),
            Exceeded::Disk => {
                (format!("the task grew by over {}", size(limits.disk.unwrap_or(0))), "--disk")
            }
            Exceeded::SpareDisk => ("the disk that holds the task is nearly full".into(), ""),
        };
        let id = &task.id;
        let remedy = match limit {
            Exceeded::Disk | Exceeded::SpareDisk => {
                format!(
                    "remove what is large with `kule exec {id} -- rm FILE`, or all of it with `kule rm --force {id}`"
                )
            }
            _ => format!("{flag} changes the limit"),
        };
        Some(Error::new(
            format!("the run was ended, since {what}"),
            format!("the task's changes are kept; {remedy}"),
        ))
    }

    /// A look would store a second copy of what filled the disk.
    pub fn has_filled_disk(&self) -> bool {
        matches!(self.exceeded, Some(Exceeded::Disk | Exceeded::SpareDisk))
    }
}

impl Running {
    /// Waits for what happens next. After an error or the end, there is no more.
    pub fn wait(&self) -> Result<News> {
        let gone = || {
            Error::new(
                "the sandbox ended unexpectedly",
                "the task's changes are kept; run the command again",
            )
        };
        loop {
            match self.run.report().ok_or_else(gone)? {
                (Report::Ready, _) => {}
                (Report::Exceeded(limit), _) => *self.exceeded.lock() = Some(limit),
                (Report::Wanted(wanted), _) => *self.wanted.lock() = wanted,
                (Report::Terminal, mut master) => {
                    return master.pop().map(News::Terminal).ok_or_else(gone);
                }
                (Report::Started, _) => return Ok(News::Started),
                (Report::Stopped, _) => return Ok(News::Stopped),
                (Report::Ended(exit), _) => return Ok(News::Ended(exit)),
                (Report::Failed(error), _) => return Err(KeeperError::from(error).into()),
                (Report::NotStarted(errno), _) => {
                    return Err(self.not_started(io::Error::from_raw_os_error(errno)));
                }
            }
        }
    }

    fn not_started(&self, error: io::Error) -> Error {
        if error.kind() == io::ErrorKind::NotFound {
            let hint = "if you have it outside, --explain names what the sandbox keeps from it";
            Error::new(format!("{}: command not found", self.program), hint)
                .of_kind(ErrorKind::NotFound)
        } else {
            Error::new(
                format!("cannot run {}: {error}", self.program),
                "check that it is a program, and executable",
            )
            .of_kind(ErrorKind::CannotRun)
        }
    }

    pub fn limits(&self) -> Limits {
        self.in_force.limits
    }

    /// A way to give the run orders from any thread.
    pub fn remote(&self) -> impl Fn(Order) + Send + Sync + use<> {
        let run = self.run.clone();
        move |order| run.order(order)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.run.order(Order::Kill);
        self.run.close_network();
    }
}
