//! One turn of an agent in a task's sandbox.

use std::path::PathBuf;

use kule_agent::{AgentError, Choices, Client, Opening, Remote, StopReason};
use kule_engine::{Agent, Engine, Openings, Ran, Result, Task};

use crate::done::Pursuit;
use crate::process::Process;
use crate::scribe::Scribe;
use crate::{Event, Numbered, Opened};

/// An agent that has started, and waits for a prompt.
pub struct Conversation<'a> {
    process: Process<'a>,
    cwd: PathBuf,
    client: Client,
    resume: Option<String>,
    openings: Openings,
    follow_ups: u32,
}

pub struct Ending {
    /// The task keeps its changes whatever this is.
    pub outcome: Result<StopReason>,
    pub ran: Ran,
    /// The turn changed the copy, and checks fail because of that.
    pub is_red: bool,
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
            Process::start(engine, task, agent, cwd.clone(), openings.clone(), open_files)?;
        Ok(Self {
            process,
            cwd,
            client,
            openings,
            follow_ups: 0,
            resume: earlier.map(|opened| opened.session),
        })
    }

    /// Whether someone is there to answer requests for permission, through [`Self::remote`].
    pub fn asking(self, asks: bool) -> Self {
        Self { client: self.client.asking(asks), ..self }
    }

    /// How often the agent may be told of checks that fail.
    pub fn following_up(self, follow_ups: u32) -> Self {
        Self { follow_ups, ..self }
    }

    pub fn remote(&self) -> Remote {
        self.client.remote()
    }

    /// Runs one turn with its checks and follow-ups, and then ends the agent with all that it started.
    pub fn only_turn(
        self,
        prompt: &str,
        choices: &Choices,
        on: &mut dyn FnMut(&Numbered),
    ) -> Ending {
        let Self { process, cwd, mut client, resume, openings, follow_ups } = self;
        let (engine, task, Agent { profile, method, servers, .. }) =
            (process.engine, process.task, &process.agent);
        let mut scribe = Scribe::new(engine, task, on);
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
            Pursuit { client: &mut client, session: &session, openings: &openings, follow_ups }
                .run(prompt, &mut scribe)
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
        Ending {
            is_red: scribe.is_red,
            outcome: outcome.and_then(|reason| scribe.trouble.map_or(Ok(reason), Err)),
            ran,
        }
    }
}
