//! What every command works with, and how it finds its task.

use std::path::PathBuf;

use clap::Args;
use kule_engine::{Commit, Engine, ErrorKind, Place, Result, Task, TreePath, quoted};
use serde::Serialize;
use serde_json::json;

use crate::console::{self, Console};

pub struct Context {
    pub engine: Engine,
    pub place: Place,
    pub json: bool,
    /// The limit that the user had, and that their commands get.
    pub open_files: Option<u64>,
}

#[derive(Args)]
pub struct TaskArg {
    /// An id, the start of one, or a name [default: $KULE_TASK, else this folder's task]
    #[arg(value_name = "TASK")]
    pub task: Option<String>,
}

impl Context {
    pub fn open(home: Option<PathBuf>, json: bool) -> Result<Self> {
        // A walk holds a descriptor for each layer, level and thread.
        let open_files = kule_engine::host::allow_open_files(None).ok().flatten();
        let home = home.or_else(|| {
            std::env::var_os("KULE_HOME").filter(|home| !home.is_empty()).map(Into::into)
        });
        let engine = Engine::open(home, Box::new(Console))?;
        Ok(Self { place: engine.place()?, engine, json, open_files })
    }

    pub fn task(&self, typed: &TaskArg) -> Result<Task> {
        self.engine.find_task(typed.name().as_deref(), &self.place).or_else(|error| {
            match &error.kind {
                ErrorKind::Ambiguous(tasks) if self.can_ask() => {
                    let lines = error
                        .details
                        .iter()
                        .zip(1..)
                        .map(|(line, number)| format!("  {number}  {line}\n"));
                    console::tell(format!("{}:\n{}", error.message, lines.collect::<String>()));
                    let number = console::ask("Which one?")
                        .and_then(|answer| answer.parse::<usize>().ok()?.checked_sub(1));
                    number.and_then(|number| tasks.get(number)).cloned().ok_or(error)
                }
                _ => Err(error),
            }
        })
    }

    /// For a command whose paths go after `--`, where people forget to put them.
    pub fn task_before_paths(&self, typed: &TaskArg, command: &str) -> Result<Task> {
        let Some(word) = &typed.task else { return self.task(typed) };
        let hint = format!(
            "a path goes after `--`: `kule {command} -- {}`; `kule list` shows the tasks",
            quoted(word)
        );
        self.engine.named_task(word, &self.place, &hint)
    }

    /// Unless one is named, this folder's one task that has a run comes first.
    pub fn running_task(&self, typed: &TaskArg) -> Result<Task> {
        let running =
            if typed.name().is_some() { None } else { self.engine.running_task(&self.place)? };
        running.map_or_else(|| self.task(typed), Ok)
    }

    /// The commit for an undo, or an `undone` one for a redo. With an id, `KULE_TASK` does not count.
    pub fn commit(&self, task: Option<String>, id: Option<&str>, undone: bool) -> Result<Commit> {
        let task = if id.is_some() { task } else { TaskArg { task }.name() };
        self.engine.find_commit(task.as_deref(), id, undone, &self.place)
    }

    pub fn paths(&self, task: &Task, typed: &[PathBuf]) -> Result<Vec<TreePath>> {
        typed.iter().map(|path| self.place.path_in(&task.workspace, path)).collect()
    }

    /// Prints one or the other.
    pub fn report(
        &self,
        json: impl FnOnce() -> serde_json::Value,
        text: impl FnOnce() -> String,
    ) -> Result<u8> {
        if self.json { console::print_json(&json()) } else { console::print(text()) }.map(|()| 0)
    }

    /// Reports a list: a line for each item, or `none`.
    pub fn list<T: Serialize>(
        &self,
        items: &[T],
        none: &str,
        line: impl Fn(&T) -> String,
    ) -> Result<u8> {
        let text = || if items.is_empty() { none.into() } else { items.iter().map(line).collect() };
        self.report(|| json!(items), text)
    }

    /// Whether there is a person to ask, who reads no JSON.
    pub fn can_ask(&self) -> bool {
        console::is_attended() && !self.json
    }
}

impl TaskArg {
    /// What the user named, here or in the environment.
    pub fn name(&self) -> Option<String> {
        self.task
            .clone()
            .or_else(|| std::env::var("KULE_TASK").ok().filter(|name| !name.is_empty()))
    }
}
