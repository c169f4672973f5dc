//! One turn of an agent in a task's sandbox.

use std::collections::HashMap;
use std::path::PathBuf;

use kule_agent::{AgentError, Canceller, Client, Opening, StopReason, ToolStatus, Update};
use kule_engine::{Agent, Engine, Error, Openings, Ran, Result, Task, path_text};

use crate::process::Process;
use crate::{Event, Numbered};

/// An agent that has started, and waits for a prompt.
pub struct Conversation<'a> {
    process: Process<'a>,
    cwd: PathBuf,
    client: Client,
}

pub struct Ending {
    /// The task keeps its changes whatever this is.
    pub outcome: Result<StopReason>,
    pub ran: Ran,
}

impl<'a> Conversation<'a> {
    pub fn start(
        engine: &'a Engine,
        task: &'a Task,
        agent: Agent,
        cwd: PathBuf,
        openings: Openings,
        open_files: Option<u64>,
    ) -> Result<Self> {
        let (process, client) =
            Process::start(engine, task, agent, cwd.clone(), openings, open_files)?;
        Ok(Self { process, cwd, client })
    }

    pub fn canceller(&self) -> Canceller {
        self.client.canceller()
    }

    /// Runs one turn, and then ends the agent with all that it started.
    pub fn only_turn(self, prompt: &str, on: &mut dyn FnMut(&Numbered)) -> Ending {
        let Self { process, cwd, mut client } = self;
        let (engine, task, Agent { profile, method, servers, .. }) =
            (process.engine, process.task, &process.agent);
        let mut scribe = Scribe { engine, task, titles: HashMap::new(), trouble: None, on };
        scribe.tell(Event::Prompt { agent: profile.name.clone(), text: prompt.into() });
        let hear = &mut |update| scribe.hear(update);
        let stopped = client
            .open(Opening { cwd: &cwd, profile, method: method.as_deref(), servers }, hear)
            .and_then(|session| client.prompt(&session, prompt, hear));
        client.close(hear);

        let (outcome, ran) = process.end(match stopped {
            Err(AgentError::Cancelled) => Ok(StopReason::Cancelled),
            stopped => stopped,
        });
        scribe.tell(match &outcome {
            Ok(reason) => Event::Ended { reason: reason.clone() },
            Err(error) => Event::Failed { message: error.message.clone() },
        });
        Ending { outcome: outcome.and_then(|reason| scribe.trouble.map_or(Ok(reason), Err)), ran }
    }
}

/// Numbers and stores events, and saves a step after each tool call.
struct Scribe<'a> {
    engine: &'a Engine,
    task: &'a Task,
    /// Of the tool calls under way.
    titles: HashMap<String, String>,
    /// The first thing that could not be saved. The agent goes on, since its work is in the copy.
    trouble: Option<Error>,
    on: &'a mut dyn FnMut(&Numbered),
}

impl Scribe<'_> {
    fn hear(&mut self, update: Update) {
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

    fn tell(&mut self, event: Event) {
        let number = self.noting(self.engine.record_event(self.task, &event)).unwrap_or_default();
        (self.on)(&Numbered { number, event });
    }

    fn noting<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.trouble.get_or_insert(error)).ok()
    }
}
