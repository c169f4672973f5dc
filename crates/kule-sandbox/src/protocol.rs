//! What a run's init and whoever started the run say to each other. Closing the channel ends the run.

use serde::{Deserialize, Serialize};

use crate::{AbsPath, SetupError};

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The terminal is set up, so the command may start.
    Go,
    /// Signal the command's process group.
    Signal(i32),
    /// Ask a service to end, and end it if it has not a few seconds later.
    ShutDown,
    /// End everything in the run.
    Kill,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// Comes with the master side of the run's terminal, and waits for [`Order::Go`].
    Terminal,
    Started,
    Failed(SetupError),
    /// The sandbox is up, and the command could not be started. Holds the error number.
    NotStarted(i32),
    /// The command was suspended.
    Stopped,
    /// The service has finished starting.
    Ready,
    /// The run has passed a limit, and is being ended.
    Exceeded(Exceeded),
    /// What a traced run asked for in vain. It comes just before the last report.
    Wanted(Vec<Wanted>),
    /// The command has ended, and so has all that it started.
    Ended(Exit),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(u8),
    Signal(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exceeded {
    Time,
    Memory,
    Processes,
    Disk,
    /// The disk that holds the task is nearly full.
    SpareDisk,
}

/// A path that is not in the view, or that a run wanted to write and could not.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Wanted {
    pub path: AbsPath,
    pub is_write: bool,
}

impl Exit {
    /// The number that a shell would give.
    pub fn code(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
        }
    }
}
