//! What has happened in a task, and going back to it.

use kule_engine::{Engine, Error, Happening, Outcome, Result, escape, parse_port};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{OfTask, find};
use crate::Daemon;

#[derive(Serialize, TS)]
pub struct Timeline {
    /// Newest first, without connections.
    entries: Vec<TimelineEntry>,
    hosts: Vec<HostRow>,
    /// Each of the task's ports, with its number on the user's loopback.
    ports: Vec<(u16, u16)>,
    /// Newest first, each with whether it is undone.
    commits: Vec<(String, bool)>,
}

#[derive(Serialize, TS)]
pub struct TimelineEntry {
    time: i64,
    text: String,
    step: Option<u32>,
    commit: Option<String>,
}

#[derive(Serialize, TS)]
pub struct HostRow {
    target: String,
    outcome: &'static str,
    why: String,
    count: usize,
    /// A remembered answer would open it.
    asks: bool,
}

#[derive(Deserialize, TS)]
pub struct Rewind {
    task: String,
    step: u32,
}

#[derive(Deserialize, TS)]
pub struct Undo {
    task: String,
    commit: String,
    /// Apply it again instead.
    redo: bool,
}

#[derive(Deserialize, TS)]
pub struct Publish {
    task: String,
    port: String,
}

const MAX_ENTRIES: usize = 2000;

pub fn show(_: &Daemon, engine: &mut Engine, OfTask { task }: OfTask) -> Result<Timeline> {
    let task = find(engine, &task)?;
    let entry = |(time, happening): (i64, Happening)| {
        let (step, commit) = match &happening {
            Happening::Created { .. } => (Some(0), None),
            Happening::Step { number, .. } => (Some(*number), None),
            Happening::Commit { id, .. } | Happening::HomeApply { id, .. } => {
                (None, Some(id.clone()))
            }
            _ => (None, None),
        };
        TimelineEntry { time, text: escape(happening.to_string()), step, commit }
    };
    let host = |tally: kule_engine::Tally| HostRow {
        target: tally.sum.target(),
        outcome: tally.sum.outcome.as_str(),
        why: escape(
            tally
                .sum
                .detail
                .filter(|_| tally.sum.outcome == Outcome::Failed)
                .unwrap_or(tally.sum.rule),
        ),
        count: tally.count,
        asks: tally.sum.asks,
    };
    Ok(Timeline {
        entries: engine.latest(&task, MAX_ENTRIES as u32)?.into_iter().map(entry).collect(),
        hosts: engine.connections(&task)?.into_iter().take(MAX_ENTRIES).map(host).collect(),
        ports: engine
            .published(&task)
            .iter()
            .map(|port| (port.inside, port.outside.unwrap_or(port.inside)))
            .collect(),
        commits: engine
            .commits_of(&task)?
            .into_iter()
            .map(|commit| (commit.id, commit.undone))
            .collect(),
    })
}

/// Returns the step that holds the copy as it was.
pub fn rewind(_: &Daemon, engine: &mut Engine, Rewind { task, step }: Rewind) -> Result<u32> {
    Ok(engine.rewind(&find(engine, &task)?, step)?.saved_in)
}

/// Returns how many files that changed.
pub fn undo(_: &Daemon, engine: &mut Engine, Undo { task, commit, redo }: Undo) -> Result<usize> {
    let commits = engine.commits_of(&find(engine, &task)?)?;
    let done = || {
        Error::new(
            format!(
                "commit {} is {}",
                escape(&commit),
                if redo { "not undone" } else { "already undone" }
            ),
            "look at the timeline",
        )
    };
    let found =
        commits.iter().find(|found| found.id == commit && found.undone == redo).ok_or_else(done)?;
    Ok(if redo { engine.redo(found) } else { engine.undo(found) }?.paths.len())
}

pub fn publish(_: &Daemon, engine: &mut Engine, Publish { task, port }: Publish) -> Result<()> {
    engine.publish(&find(engine, &task)?, parse_port(port.trim())?).map(drop)
}
