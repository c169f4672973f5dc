//! Numbering and storing events, saving a step after each tool call, and watching the cost.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver};

use kule_agent::{Cost, ToolStatus, Update};
use kule_engine::{Engine, Error, Result, Task, Transcript, escape, path_text};

use crate::handover::take_over;
use crate::{Event, Mailbox, Numbered, Outcome, Setup};

type Listener = Box<dyn FnMut(&Numbered) + Send>;

pub(crate) struct Scribe {
    task: Task,
    transcript: Transcript,
    mailbox: Mailbox,
    /// The engine's.
    notices: Receiver<String>,
    /// Of the tool calls under way.
    titles: HashMap<String, String>,
    /// The first thing that could not be saved or checked. The agent goes on, since its work is in the copy.
    trouble: Option<Error>,
    budget: Option<f64>,
    cost: Option<Cost>,
    /// An answer that comes late must fit no request of the next agent.
    pub last_request: u64,
    on: Listener,
}

const MAX_OPEN_CALLS: usize = 1024;
const MAX_TITLE: usize = 200;

impl Scribe {
    /// Also returns an engine whose notices become events.
    pub fn new(engine: &Engine, setup: &Setup, on: Listener) -> Result<(Self, Engine)> {
        let (sender, notices) = mpsc::channel();
        let scribe = Self {
            task: setup.task.clone(),
            transcript: take_over(engine, &setup.task, setup.mailbox.clone())?,
            mailbox: setup.mailbox.clone(),
            notices,
            titles: HashMap::new(),
            trouble: None,
            budget: setup.budget,
            cost: None,
            // A window may still show a request of the last owner's.
            last_request: engine.last_event(&setup.task)?.into(),
            on,
        };
        Ok((scribe, engine.opener()()?.telling(move |text| drop(sender.send(text.to_owned())))))
    }

    pub fn hear(&mut self, engine: &Engine, update: Update) {
        let mut ended = None;
        match &update {
            Update::ToolCall { id, title, status, .. } => {
                ended = self.follow(id, Some(title), Some(*status))
            }
            Update::ToolUpdate { id, title, status, .. } => {
                ended = self.follow(id, title.as_ref(), *status)
            }
            Update::PermissionAsked(permission) => self.last_request = permission.request,
            Update::Usage { cost: Some(cost), .. } => {
                let was_within = self.check_budget().is_ok();
                self.cost = Some(cost.clone());
                (was_within && self.check_budget().is_err()).then(|| self.mailbox.cancel());
            }
            _ => {}
        }
        self.tell(Event::Agent(update));
        if let Some((id, title)) = ended {
            self.save_step(engine, &title, Some(id));
        }
    }

    /// Returns the id and the title of a call that has ended.
    fn follow(
        &mut self,
        id: &str,
        title: Option<&String>,
        status: Option<ToolStatus>,
    ) -> Option<(String, String)> {
        let title = title.map(|title| title[..title.floor_char_boundary(MAX_TITLE)].to_owned());
        if matches!(status, Some(ToolStatus::Completed | ToolStatus::Failed)) {
            return Some((
                id.into(),
                title.or(self.titles.remove(id)).unwrap_or_else(|| "a tool call".into()),
            ));
        }
        if self.titles.len() >= MAX_OPEN_CALLS {
            self.titles.clear();
        }
        self.titles.extend(title.filter(|_| id.len() <= MAX_TITLE).map(|title| (id.into(), title)));
        None
    }

    pub fn save_step(&mut self, engine: &Engine, label: &str, call: Option<String>) {
        if let Some(step) = self.noting(engine.save_step(&self.task, label)).flatten() {
            let paths = step.paths().map(|path| path_text(path.as_path())).collect();
            self.tell(Event::Step { step: step.number, call, paths, git: step.git });
        }
    }

    pub fn check_budget(&self) -> Result<()> {
        match (&self.cost, self.budget) {
            (Some(Cost { amount, currency }), Some(budget)) if *amount >= budget => {
                Err(Error::new(
                    format!(
                        "the run was ended, since the agent reports a cost of {amount:.2} {}, and the budget is {budget}",
                        escape(currency)
                    ),
                    "the task's changes are kept; --budget changes the limit",
                ))
            }
            _ => Ok(()),
        }
    }

    /// Tells how a wish ended, once all of it is stored.
    pub fn conclude(&mut self, outcome: Result<Outcome>, is_prompt: bool) -> Result<Outcome> {
        if is_prompt && outcome.is_ok() && self.cost.is_none() && self.budget.is_some() {
            self.notice("the agent reports no cost, so the budget did not limit it".into());
        }
        let stored = self.transcript.flush();
        self.noting(stored);
        let trouble = self.trouble.take();
        let outcome =
            outcome.and_then(|outcome| self.check_budget().and(trouble.map_or(Ok(outcome), Err)));
        match &outcome {
            Ok(Outcome { reason, .. }) if is_prompt => {
                self.tell(Event::Ended { reason: reason.clone() });
            }
            Err(Error { message, details, hint, .. }) => {
                self.tell(Event::Failed {
                    message: message.clone(),
                    details: details.clone(),
                    hint: hint.clone(),
                });
            }
            Ok(_) => {}
        }
        self.transcript.flush().and(outcome)
    }

    pub fn notice(&mut self, text: String) {
        self.tell(Event::Notice { text });
    }

    /// Returns its number.
    pub fn tell(&mut self, event: Event) -> u32 {
        let mut number = 0;
        let notices: Vec<Event> =
            self.notices.try_iter().map(|text| Event::Notice { text }).collect();
        for event in notices.into_iter().chain([event]) {
            let added = self.transcript.add(&event);
            number = self.noting(added).unwrap_or_default();
            self.mailbox.hear(&event);
            (self.on)(&Numbered { number, event });
        }
        number
    }

    pub fn noting<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.trouble.get_or_insert(error)).ok()
    }
}
