//! One error type, which always has a next move.

use std::io;

use kule_keeper::KeeperError;
use kule_policy::{HostNameError, PolicyError};

use crate::Task;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// One line for each thing that the message counts.
    pub details: Vec<String>,
    pub hint: String,
}

#[derive(Debug)]
pub enum ErrorKind {
    Failed,
    /// By the policy, or because the review has changed.
    Held,
    Conflict,
    /// A check or a hook of the project failed.
    NotGreen,
    /// Several tasks could be meant.
    Ambiguous(Vec<Task>),
    /// The sandbox is up, and the command is not in it.
    NotFound,
    CannotRun,
}

impl Error {
    pub fn new(message: impl ToString, hint: impl ToString) -> Self {
        Self {
            kind: ErrorKind::Failed,
            message: message.to_string(),
            details: Vec::new(),
            hint: hint.to_string(),
        }
    }

    pub fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub fn with_details(self, details: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { details: details.into_iter().map(|line| line.to_string()).collect(), ..self }
    }
}

const FREE_SPACE: &str = "free some disk space (`kule gc` may help), then try again";
const DAMAGED: &str =
    "something in Kule's home is damaged; restore it from a backup, or go on in a new task";

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        let hint = match error.kind() {
            StorageFull => FREE_SPACE,
            QuotaExceeded => {
                "free some space, or leave folders out with `skip` under [copy] in .kule/project.toml"
            }
            PermissionDenied | ReadOnlyFilesystem => {
                "check that you may read and write there, then try again"
            }
            InvalidData => DAMAGED,
            InvalidFilename => "remove or shorten that path; in a task, use `kule exec`",
            CrossesDevices => {
                "that path is on another disk, which a commit does not reach; commit the other paths by name"
            }
            _ => "remove the cause, then try again",
        };
        Self::new(error, hint)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::*;
        let hint = match error.sqlite_error_code() {
            Some(DiskFull | SystemIoFailure | CannotOpen) => FREE_SPACE,
            Some(DatabaseBusy | DatabaseLocked) => {
                "another program holds kule.db in Kule's home; end it, then try again"
            }
            Some(ReadOnly | PermissionDenied) => "check that you may write in Kule's home",
            _ => DAMAGED,
        };
        Self::new(format!("cannot use Kule's database: {error}"), hint)
    }
}

impl From<KeeperError> for Error {
    fn from(error: KeeperError) -> Self {
        Self::new(error.message, error.hint)
    }
}

impl From<PolicyError> for Error {
    fn from(error: PolicyError) -> Self {
        Self::new(&error, error.hint())
    }
}

impl From<HostNameError> for Error {
    fn from(error: HostNameError) -> Self {
        Self::new(&error, error.hint())
    }
}
