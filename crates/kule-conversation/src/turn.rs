//! One turn of an agent in a task's sandbox.

use std::collections::HashMap;
use std::path::PathBuf;

use kule_agent::{AgentError, Choices, Client, Opening, Remote, StopReason, ToolStatus, Update};
use kule_engine::{Agent, Engine, Error, Openings, Ran, Result, Task, path_text};

use crate::process::Process;
use crate::{Event, Numbered, Opened};

/// An agent that has started, and waits for a prompt.
pub struct Conversation<'a> {
    process: Process<'a>,
    cwd: PathBuf,
    client: Client,
    resume: Option<String>,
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
        let earlier = Opened::of(engine, task)?.filter(|opened| opened.agent == agent.profile.name);
        let (process, client) =
            Process::start(engine, task, agent, cwd.clone(), openings, open_files)?;
        Ok(Self { process, cwd, client, resume: earlier.map(|opened| opened.session) })
    }

    /// Whether someone is there to answer requests for permission, through [`Self::remote`].
    pub fn asking(self, asks: bool) -> Self {
        Self { client: self.client.asking(asks), ..self }
    }

    pub fn remote(&self) -> Remote {
        self.client.remote()
    }

    /// Runs one turn, and then ends the agent with all that it started.
    pub fn only_turn(
        self,
        prompt: &str,
        choices: &Choices,
        on: &mut dyn FnMut(&Numbered),
    ) -> Ending {
        let Self { process, cwd, mut client, resume } = self;
        let (engine, task, Agent { profile, method, servers, .. }) =
            (process.engine, process.task, &process.agent);
        let mut scribe = Scribe { engine, task, titles: HashMap::new(), trouble: None, on };
        scribe.tell(Event::Prompt { agent: profile.name.clone(), text: prompt.into() });
        let (method, resume) = (method.as_deref(), resume.as_deref());
        let opening = Opening { cwd: &cwd, profile, method, servers, resume, choices };
        let stopped = client.open(opening, &mut |update| scribe.hear(update)).and_then(|session| {
            if resume.is_some() && !session.is_resumed {
                scribe.tell(Event::Forgotten);
            }
            scribe.tell(Event::Opened(Opened {
                agent: profile.name.clone(),
                session: session.id.clone(),
            }));
            client.prompt(&session, prompt, &mut |update| scribe.hear(update))
        });
        client.close(&mut |update| scribe.hear(update));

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
