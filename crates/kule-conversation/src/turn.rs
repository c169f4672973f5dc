//! One turn of an agent in a task's sandbox.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use kule_agent::{AgentError, Canceller, Client, Profile, StopReason, ToolStatus, Update};
use kule_engine::{
    Agent, Engine, Error, Launch, News, Openings, Order, Ran, Result, Running, Stream, Task,
    escape, path_text,
};

use crate::stderr::Tail;
use crate::{Event, Numbered};

/// An agent that has started, and waits for a prompt.
pub struct Conversation<'a> {
    engine: &'a Engine,
    task: &'a Task,
    profile: Profile,
    cwd: PathBuf,
    client: Client,
    stderr: Tail,
    running: Running,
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
        let ((stdin, to_agent), (from_agent, stdout), (complaints, stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let profile = agent.profile.clone();
        let launch = Launch {
            argv: agent.installed.argv.clone(),
            cwd: cwd.clone(),
            stdio: [Stream::Passed; 3],
            streams: vec![stdin.into(), stdout.into(), stderr.into()],
            agent: Some(agent),
            openings,
            open_files,
        };
        let running = engine.start(task, launch)?;
        running.wait()?;
        Ok(Self {
            engine,
            task,
            profile,
            cwd,
            client: Client::new(from_agent, to_agent),
            stderr: Tail::follow(complaints)?,
            running,
        })
    }

    pub fn canceller(&self) -> Canceller {
        self.client.canceller()
    }

    /// Runs one turn, and then ends the agent with all that it started.
    pub fn only_turn(self, prompt: &str, on: &mut dyn FnMut(&Numbered)) -> Ending {
        let Self { engine, task, profile, cwd, mut client, stderr, running } = self;
        let mut scribe = Scribe { engine, task, titles: HashMap::new(), trouble: None, on };
        scribe.tell(Event::Prompt { agent: profile.name.clone(), text: prompt.into() });
        let hear = &mut |update| scribe.hear(update);
        let stopped = client
            .open(&cwd, profile.mode.as_deref(), hear)
            .and_then(|session| client.prompt(&session, prompt, hear));
        client.close(hear);

        running.remote()(Order::Kill);
        let exit = std::iter::from_fn(|| running.wait().ok())
            .find_map(|news| if let News::Ended(exit) = news { Some(exit) } else { None });
        let ran = engine.finish(task, running, exit);
        let outcome = match stopped {
            Err(AgentError::Cancelled) => Ok(StopReason::Cancelled),
            stopped => stopped.map_err(|error| {
                Error::new(escape(error.to_string()), profile.hint(&error))
                    .with_details(stderr.lines())
            }),
        };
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
