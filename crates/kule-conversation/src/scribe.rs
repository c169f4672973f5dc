//! Numbering and storing events, and saving a step after each tool call.

use std::collections::HashMap;

use kule_agent::{ToolStatus, Update};
use kule_engine::{Engine, Error, Result, Task, path_text};

use crate::{Event, Numbered};

pub(crate) struct Scribe<'a> {
    pub engine: &'a Engine,
    pub task: &'a Task,
    /// Of the tool calls under way.
    titles: HashMap<String, String>,
    /// The first thing that could not be saved or checked. The agent goes on, since its work is in the copy.
    pub trouble: Option<Error>,
    /// The last checks failed.
    pub is_red: bool,
    on: &'a mut dyn FnMut(&Numbered),
}

impl<'a> Scribe<'a> {
    pub fn new(engine: &'a Engine, task: &'a Task, on: &'a mut dyn FnMut(&Numbered)) -> Self {
        Self { engine, task, titles: HashMap::new(), trouble: None, is_red: false, on }
    }

    pub fn hear(&mut self, update: Update) {
        let (id, title, status) = match &update {
            Update::ToolCall { id, title, status, .. } => (id.clone(), Some(title), Some(*status)),
            Update::ToolUpdate { id, title, status } => (id.clone(), title.as_ref(), *status),
            _ => return self.tell(Event::Agent(update)),
        };
        self.titles.extend(title.map(|title| (id.clone(), title.clone())));
        self.tell(Event::Agent(update));
        if matches!(status, Some(ToolStatus::Completed | ToolStatus::Failed)) {
            let label = self.titles.remove(&id).unwrap_or_else(|| "a tool call".into());
            if let Some(step) = self.noting(self.engine.save_step(self.task, &label)).flatten() {
                self.tell(Event::Step {
                    step: step.number,
                    paths: step.paths().map(|path| path_text(path.as_path())).collect(),
                    git: step.git,
                });
            }
        }
    }

    pub fn tell(&mut self, event: Event) {
        let number = self.noting(self.engine.record_event(self.task, &event)).unwrap_or_default();
        (self.on)(&Numbered { number, event });
    }

    pub fn noting<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.trouble.get_or_insert(error)).ok()
    }
}
