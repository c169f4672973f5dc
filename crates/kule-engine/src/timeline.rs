//! What has happened in a task.

use serde::{Deserialize, Serialize};

use crate::{Connection, Engine, Exceeded, Result, Task};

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
}
