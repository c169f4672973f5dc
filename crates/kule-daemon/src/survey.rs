//! The state of every task, at a cost that follows what has changed.

use std::collections::HashMap;

use kule_conversation::{Live, Permission, as_permission};
use kule_engine::{Engine, Pending, Result, Task, Thread, TurnState, escape, path_text};
use serde::Serialize;
use ts_rs::TS;

#[derive(Clone, Serialize, TS)]
pub struct TaskRow {
    pub id: String,
    pub name: Option<String>,
    pub workspace: String,
    pub created: i64,
    pub agent: Option<String>,
    /// The start of its first prompt.
    pub title: Option<String>,
    pub state: TaskState,
    pub pending: Option<Pending>,
    /// Grows whenever its review or its timeline may have changed.
    pub revision: i64,
    /// Connections that wait, each by its question's id.
    pub questions: Vec<(String, Permission)>,
    /// The agent's requests that wait.
    pub permissions: Vec<Permission>,
    /// A process holds its conversation, or runs in it.
    pub is_live: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    NeedsYou,
    Working,
    /// The process that held its turn has gone.
    Interrupted,
    Failed,
    /// Its checks fail.
    Red,
    /// It has work pending.
    Ready,
    Idle,
    Damaged,
}

#[derive(Default)]
pub struct Survey {
    version: Option<i64>,
    rows: Vec<(Task, TaskRow)>,
}

impl Survey {
    pub fn rows(&self) -> impl Iterator<Item = &TaskRow> {
        self.rows.iter().map(|(_, row)| row)
    }

    pub fn json(&self) -> Result<String> {
        Ok(serde_json::to_string(&Vec::from_iter(self.rows())).map_err(std::io::Error::from)?)
    }

    /// Says whether anything may have changed.
    pub fn refresh(&mut self, engine: &Engine) -> Result<bool> {
        let version = Some(engine.store_version()?);
        if version == self.version {
            let live = self.rows.iter_mut().filter(|(_, row)| row.is_live);
            return Ok(live
                .map(|(task, row)| *row = look(engine, task, row.revision, Some(row)))
                .count()
                > 0);
        }
        let (revisions, tasks) = (engine.revisions()?, engine.tasks()?);
        let mut known: HashMap<String, TaskRow> =
            self.rows.drain(..).map(|(task, row)| (task.id, row)).collect();
        for task in tasks.into_iter().filter(|task| !task.is_scratch()) {
            let revision = revisions.get(&task.id).copied().unwrap_or_default();
            let row = match known.remove(&task.id).filter(|row| row.revision == revision) {
                Some(row) if !row.is_live => TaskRow { name: task.name.clone(), ..row },
                known => look(engine, &task, revision, known.as_ref()),
            };
            self.rows.push((task, row));
        }
        self.version = version;
        Ok(true)
    }
}

/// `known` is the task at the same revision.
fn look(engine: &Engine, task: &Task, revision: i64, known: Option<&TaskRow>) -> TaskRow {
    // The turn's state is read after its owner is found gone, or a turn that has just ended would seem interrupted.
    let (live, is_running) = (Live::of(engine, task), engine.is_running(task));
    let (thread, is_live) = (engine.thread(task).ok().flatten(), live.is_some() || is_running);
    let pending =
        known.filter(|_| is_live).map_or_else(|| engine.pending(task).ok(), |row| row.pending);
    let questions = if is_live { engine.questions_of(task) } else { Vec::new() };
    let state = match (&live, thread.as_ref().map(|thread| thread.state), pending) {
        _ if !questions.is_empty() => TaskState::NeedsYou,
        (Some(live), ..) if !live.permissions.is_empty() => TaskState::NeedsYou,
        (Some(live), ..) if live.is_busy => TaskState::Working,
        (None, ..) if is_running => TaskState::Working,
        (.., None) => TaskState::Damaged,
        (_, Some(TurnState::Working), _) => TaskState::Interrupted,
        (_, Some(TurnState::Failed), _) => TaskState::Failed,
        (_, Some(TurnState::Red), Some(pending)) if pending.is_open() => TaskState::Red,
        (.., Some(pending)) if pending.is_open() => TaskState::Ready,
        _ => TaskState::Idle,
    };
    let (agent, title) = thread.map(|Thread { agent, title, .. }| (agent, escape(title))).unzip();
    TaskRow {
        id: task.id.clone(),
        name: task.name.clone(),
        workspace: path_text(&task.workspace),
        created: task.created,
        agent,
        title,
        state,
        pending,
        revision,
        questions: questions
            .iter()
            .map(|question| (question.id.clone(), as_permission(question)))
            .collect(),
        permissions: live.map(|live| live.permissions).unwrap_or_default(),
        is_live,
    }
}
