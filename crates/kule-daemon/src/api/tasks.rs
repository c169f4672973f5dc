//! Making, naming and removing tasks.

use std::path::{Path, PathBuf};

use kule_engine::{Allow, Engine, Error, Result, TreePath, best_matches, path_text};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Nothing, OfTask, find};
use crate::Daemon;
use crate::survey::{Survey, TaskRow};

#[derive(Deserialize, TS)]
pub struct NewTask {
    folder: String,
    #[ts(optional)]
    name: Option<String>,
    #[serde(default)]
    allow: Allow,
}

#[derive(Serialize, TS)]
pub struct MadeTask {
    id: String,
    /// What of the folder it does not have.
    notes: Vec<String>,
}

#[derive(Deserialize, TS)]
pub struct Fork {
    task: String,
    #[ts(optional)]
    step: Option<u32>,
}

#[derive(Deserialize, TS)]
pub struct Rename {
    task: String,
    name: String,
}

#[derive(Deserialize, TS)]
pub struct Remove {
    task: String,
    /// Even with work pending.
    force: bool,
}

#[derive(Deserialize, TS)]
pub struct FileSearch {
    task: String,
    part: String,
}

#[derive(Deserialize, TS)]
pub struct Typed {
    path: String,
}

/// A task's files, while the user types the name of one.
pub struct Names {
    task: String,
    revision: Option<i64>,
    files: Vec<TreePath>,
}

const MAX_MATCHES: usize = 50;

pub fn list(_: &Daemon, engine: &mut Engine, _: Nothing) -> Result<Vec<TaskRow>> {
    let mut survey = Survey::default();
    survey.refresh(engine).map(|_| survey.rows().cloned().collect())
}

pub fn new(
    _: &Daemon,
    engine: &mut Engine,
    NewTask { folder, name, allow }: NewTask,
) -> Result<MadeTask> {
    let name = name.as_deref().map(str::trim).filter(|name| !name.is_empty());
    let created = engine.create_task(&typed_folder(&folder)?, name, allow)?;
    Ok(MadeTask { notes: created.notes(), id: created.task.id })
}

pub fn fork(_: &Daemon, engine: &mut Engine, Fork { task, step }: Fork) -> Result<MadeTask> {
    Ok(MadeTask { id: engine.fork(&find(engine, &task)?, step, None)?.id, notes: Vec::new() })
}

pub fn rename(_: &Daemon, engine: &mut Engine, Rename { task, name }: Rename) -> Result<()> {
    engine.rename(&find(engine, &task)?, name.trim())
}

pub fn remove(daemon: &Daemon, engine: &mut Engine, Remove { task, force }: Remove) -> Result<()> {
    let task = find(engine, &task)?;
    if force {
        kule_conversation::stop(engine, &task)?;
    }
    if daemon.conversations.mailbox(&task.id).is_none_or(|mailbox| mailbox.close_if_idle()) {
        daemon.conversations.close(&task.id);
    }
    daemon.reviews.forget();
    engine.remove_tasks(&[task], force).map(drop)
}

pub fn stop(_: &Daemon, engine: &mut Engine, OfTask { task }: OfTask) -> Result<bool> {
    kule_conversation::stop(engine, &find(engine, &task)?)
}

/// Each as a prompt mentions it.
pub fn files(
    daemon: &Daemon,
    engine: &mut Engine,
    FileSearch { task, part }: FileSearch,
) -> Result<Vec<String>> {
    let task = find(engine, &task)?;
    let revision = engine.revisions()?.remove(&task.id);
    let names = daemon.names.get(
        |names| names.task == task.id && names.revision == revision,
        || Ok(Names { task: task.id.clone(), revision, files: engine.file_names(&task)? }),
    )?;
    let found = best_matches(&names.files, &part, MAX_MATCHES);
    Ok(found.iter().map(|path| kule_conversation::Prompt::mention(path)).collect())
}

/// The folders whose paths start as typed.
pub fn folders(_: &Daemon, _: &mut Engine, Typed { path }: Typed) -> Result<Vec<String>> {
    let (above, start) = path.rsplit_once('/').unwrap_or(("~", &path));
    let entries = typed_folder(&format!("{above}/")).ok().and_then(|folder| folder.read_dir().ok());
    let names = entries
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.path().is_dir())
        .map(|entry| path_text(entry.file_name()));
    let mut found: Vec<String> = names
        .filter(|name| name.starts_with(start) && (!name.starts_with('.') || !start.is_empty()))
        .collect();
    found.sort();
    Ok(found.into_iter().take(MAX_MATCHES).map(|name| format!("{above}/{name}")).collect())
}

/// As people type or paste one: with `~`, quotes or spaces around it.
pub fn typed_folder(typed: &str) -> Result<PathBuf> {
    let path = Path::new(typed.trim().trim_matches(['"', '\'']));
    let path = path
        .strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map_or(path.into(), |(rest, home)| home.join(rest));
    let partial = || Error::new(format!("`{typed}` is not a whole path"), "start it with / or ~/");
    Some(path).filter(|path| path.is_absolute()).ok_or_else(partial)
}
