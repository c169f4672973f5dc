//! A conversation's events, as an editor shows them.

use std::sync::Arc;

use anstream::adapter::strip_str;
use kule_agent::{Editor, FileDiff};
use kule_conversation::{Event, ToolStatus, Update};
use kule_engine::{CheckState, Checked, Engine, Task, escape, path_text};

use crate::show::style::few;
use crate::slash;

pub struct Mirror {
    editor: Arc<Editor>,
    engine: Engine,
    task: Task,
    /// Until the editor knows of the session, what it must not miss.
    early: Option<Vec<Event>>,
    /// The checks under way, each with the id of its tool call.
    checking: Vec<(String, String)>,
    has_stepped: bool,
}

const MAX_EARLY: usize = 20;

impl Mirror {
    pub fn new(editor: Arc<Editor>, engine: Engine, task: Task) -> Self {
        let early = Some(vec![Event::Agent(Update::Commands { commands: Vec::new() })]);
        Self { editor, engine, task, early, checking: Vec::new(), has_stepped: false }
    }

    pub fn open(&mut self) {
        self.early.take().into_iter().flatten().for_each(|event| self.send(0, &event));
    }

    pub fn show(&mut self, number: u32, event: &Event) {
        match (&mut self.early, event) {
            (Some(early), Event::Agent(Update::Commands { .. })) => early[0] = event.clone(),
            (Some(early), Event::Notice { .. } | Event::Forgotten) if early.len() < MAX_EARLY => {
                early.push(event.clone())
            }
            (Some(_), _) => {}
            (None, _) => self.send(number, event),
        }
    }

    pub fn replay(&mut self, number: u32, event: &Event) {
        self.has_stepped = false;
        match event {
            Event::Prompt { text, .. } => self.editor.quote(&self.task.id, text),
            Event::Agent(Update::Commands { .. } | Update::Settings { .. }) => {}
            _ => self.send(number, event),
        }
    }

    fn send(&mut self, number: u32, event: &Event) {
        match event {
            Event::Agent(Update::Commands { commands }) => {
                self.update(Update::Commands { commands: slash::with_own(commands) })
            }
            Event::Agent(update) => self.editor.update(&self.task.id, update),
            Event::Step { step, paths, git, .. } => self.step(*step, paths, *git),
            Event::Checking { name } => {
                let id = format!("kule-check-{number}");
                self.call(&id, format!("Kule checks {name}"), "execute", ToolStatus::InProgress);
                self.checking.push((name.clone(), id));
            }
            Event::Checked(verification) => self.end_checks(&verification.results),
            Event::FollowUp { text } => {
                self.say("The work is not done yet, so the agent is told:");
                self.block("text", text);
            }
            Event::Notice { text } => self.block("text", &format!("kule: {}", escape(text))),
            Event::Forgotten => {
                self.say("The agent could not resume this conversation, and starts a new one.")
            }
            Event::Ended { .. } | Event::Failed { .. } => {
                self.editor.end_text(&self.task.id);
                self.end_checks(&[]);
                if std::mem::take(&mut self.has_stepped) {
                    self.say(&format!("The changes are in task {}, and not in your files. `/diff` shows them, and `/commit` applies them.", self.task.id));
                }
            }
            Event::Prompt { .. } => self.editor.end_text(&self.task.id),
            Event::Opened { .. } | Event::Unsent { .. } => {}
        }
    }

    /// Shows Kule's own output, in which nothing is markup.
    pub fn block(&self, language: &str, text: &str) {
        self.editor.show_block(&self.task.id, language, &strip_str(text).to_string());
    }

    fn step(&mut self, step: u32, paths: &[String], git: bool) {
        let (id, names) = (
            format!("kule-step-{step}"),
            paths.iter().map(escape).chain(git.then(|| "git".into())),
        );
        self.call(
            &id,
            format!("Step {step} changed {}", few(names)),
            "edit",
            ToolStatus::Completed,
        );
        let texts = self.engine.step_texts(&self.task, step).unwrap_or_default();
        let diffs = texts.into_iter().map(|(change, before, after)| FileDiff {
            path: path_text(self.task.workspace.join(change.path.as_path())),
            before: change.before.map(|_| String::from_utf8_lossy(&before.0).into()),
            after: String::from_utf8_lossy(&after.0).into(),
        });
        self.editor.show_diffs(&self.task.id, &id, diffs.collect());
        self.has_stepped = true;
    }

    fn end_checks(&mut self, results: &[Checked]) {
        for (name, id) in std::mem::take(&mut self.checking) {
            let (status, how) = match results
                .iter()
                .find(|checked| checked.name == name)
                .map(|checked| checked.state)
            {
                Some(CheckState::Passed) => (ToolStatus::Completed, "it passes"),
                Some(CheckState::Failed) => (ToolStatus::Failed, "it fails"),
                Some(CheckState::FailedBefore) => {
                    (ToolStatus::Failed, "it fails without the task's changes too")
                }
                None => (ToolStatus::Failed, "it was cut short"),
            };
            self.update(Update::ToolUpdate {
                id,
                title: Some(format!("Kule checked {name}: {how}")),
                status: Some(status),
                detail: None,
            });
        }
    }

    fn say(&self, text: &str) {
        self.editor.say(&self.task.id, &format!("**Kule:** {text}"));
    }

    fn call(&self, id: &str, title: String, kind: &str, status: ToolStatus) {
        self.update(Update::ToolCall {
            id: id.into(),
            title,
            kind: kind.into(),
            status,
            detail: None,
        });
    }

    fn update(&self, update: Update) {
        self.editor.update(&self.task.id, &update);
    }
}
