//! What has happened in a task.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Connection, Engine, Exceeded, Result, Task, count, size};

/// Its strings may come from the task: escape them before showing them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Happening {
    Created { from: Option<String> },
    Started { command: String },
    Ended { code: u8, exceeded: Option<Exceeded> },
    Connection(Connection),
    Step { number: u32, label: String, files: usize },
    Commit { id: String, files: usize, branch: Option<String> },
    HomeApply { id: String, files: usize },
    HomeDiscard { files: usize },
    Undo { id: String },
    Redo { id: String },
    Sync { files: usize },
    Rollback { files: usize },
    Rewind { step: u32 },
}

impl Engine {
    /// Each happening with its time, oldest first.
    pub fn timeline(&self, task: &Task) -> Result<Vec<(i64, Happening)>> {
        self.store.timeline(&task.id)
    }

    /// The newest happenings other than connections, newest first.
    pub fn latest(&self, task: &Task, most: u32) -> Result<Vec<(i64, Happening)>> {
        self.store.latest(&task.id, most)
    }
}

impl fmt::Display for Happening {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text: String = match self {
            Self::Created { from: None } => "created".into(),
            Self::Created { from: Some(task) } => format!("forked from task {task}"),
            Self::Started { command } => format!("started {command}"),
            Self::Ended { code, exceeded: None } => format!("ended with code {code}"),
            Self::Ended { exceeded: Some(limit), .. } => format!(
                "ended at its limit: {}",
                serde_json::json!(limit).as_str().unwrap_or_default().replace('_', " ")
            ),
            Self::HomeApply { id, files } => {
                format!("commit {id}, {}, to your home", count(*files, "file"))
            }
            Self::HomeDiscard { files } => {
                format!("discard of {} in its home", count(*files, "file"))
            }
            Self::Connection(connection) => format!(
                "connection to {}:{} {} ({}), {} sent, {} received{}",
                connection.host,
                connection.port,
                connection.outcome.as_str(),
                connection.rule,
                size(connection.sent),
                size(connection.received),
                connection.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default(),
            ),
            Self::Step { number, label, files } => {
                format!("step {number}, {}: {label}", count(*files, "file"))
            }
            Self::Commit { id, files, branch: None } => {
                format!("commit {id}, {}", count(*files, "file"))
            }
            Self::Commit { id, files, branch: Some(branch) } => {
                format!("commit {id}, {}, to branch {branch}", count(*files, "file"))
            }
            Self::Undo { id } => format!("undo of commit {id}"),
            Self::Redo { id } => format!("redo of commit {id}"),
            Self::Sync { files } => format!("sync, {}", count(*files, "file")),
            Self::Rollback { files } => format!("rollback, {}", count(*files, "file")),
            Self::Rewind { step } => format!("rewind to step {step}"),
        };
        out.write_str(&text)
    }
}
