//! What can go wrong with an agent, each with a next move.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::MESSAGE_LIMIT;

/// A `message` is the agent's own text: escape it before showing it.
#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("{agent} is not installed: `{program}` is not on your PATH")]
    NotInstalled { agent: String, program: String },
    #[error("{agent} {version} is installed, and Kule needs {oldest} or later")]
    TooOld { agent: String, version: String, oldest: String },
    #[error("{} needs `{interpreter}`, which is not installed", script.display())]
    NoInterpreter { script: PathBuf, interpreter: String },

    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("agents cannot work in {}, because its path is not UTF-8", path.display())]
    PathNotUtf8 { path: PathBuf },
    #[error("the agent exited before it answered")]
    Exited,
    #[error("the agent did not answer `{method}` within {waited:?}")]
    Silent { method: &'static str, waited: Duration },
    #[error("the agent needs a sign-in: {message}")]
    SignInNeeded { message: String },
    #[error("the agent sent a message over the limit of {} MiB", MESSAGE_LIMIT >> 20)]
    MessageTooLong,
    #[error("the agent keeps sending requests without reading the answers")]
    NotReading,
    #[error("the agent speaks ACP version {version}, which Kule does not")]
    UnsupportedVersion { version: u64 },
    #[error("the agent refused the mode `{mode}`: {message}")]
    ModeRefused { mode: String, message: String },
    #[error("the agent offers no {what} `{typed}`")]
    NotOffered { what: String, typed: String, offered: Vec<String> },
    #[error("the agent takes no pictures")]
    NoImages,
    #[error("the agent's answer to `{method}` is not valid ACP: {message}")]
    Malformed { method: &'static str, message: String },
    #[error("the agent reported an error: {message}")]
    Remote { code: i64, message: String },
    /// Only from start-up. A cancelled turn is a [`StopReason`](crate::StopReason).
    #[error("cancelled while the agent was starting")]
    Cancelled,
}

impl AgentError {
    /// What to do about it. [`Profile::hint`](crate::Profile::hint) knows how one agent signs in.
    pub fn hint(&self) -> String {
        match self {
            Self::NotInstalled { program, .. }
            | Self::NoInterpreter { interpreter: program, .. } => {
                format!("install `{program}`, or add its folder to PATH")
            }

            Self::Unreadable { .. } => "check its permissions, or reinstall the agent".into(),
            Self::PathNotUtf8 { .. } => "rename the folder".into(),
            Self::Exited => {
                "try its command with `kule exec --agent NAME --explain -- COMMAND`".into()
            }
            Self::Silent { .. } => "check that the agent's command starts and speaks ACP".into(),
            Self::SignInNeeded { .. } => "set the variable that holds the agent's API key".into(),
            Self::MessageTooLong => "ask the agent to write large output to a file".into(),
            Self::NotReading
            | Self::TooOld { .. }
            | Self::UnsupportedVersion { .. }
            | Self::Malformed { .. } => "install another version of the agent".into(),
            Self::ModeRefused { .. } => {
                "update the agent, and check that its settings allow this mode".into()
            }
            Self::NotOffered { what, offered, .. } if offered.is_empty() => {
                format!("it has no choice of {what}, so leave --{what} out")
            }
            Self::NotOffered { offered, .. } => format!("choose one of {}", offered.join(", ")),
            Self::NoImages => "put the picture in the workspace, and name its file".into(),
            Self::Remote { .. } => "fix what the agent reports, then run it again".into(),
            Self::Cancelled => "run it again when you are ready".into(),
        }
    }
}
