//! A conversation, held on a thread of its own.

use std::path::PathBuf;
use std::thread::JoinHandle;

use kule_agent::Preference;
use kule_engine::{Agent, Engine, Openings, Ran, Result, Task};

use crate::scribe::Scribe;
use crate::talk::Talk;
use crate::{Mailbox, Numbered, Outcome, Prompt, Wish, door};

/// Dropping it ends the agent, with all that it started.
pub struct Conversation {
    mailbox: Mailbox,
    thread: Option<JoinHandle<Ran>>,
}

pub struct Setup {
    /// It may be handed out before the conversation starts.
    pub mailbox: Mailbox,
    pub task: Task,
    pub agent: Agent,
    /// A folder of the workspace.
    pub cwd: PathBuf,
    pub openings: Openings,
    pub open_files: Option<u64>,
    /// For this run only. The agent must offer them.
    pub preferences: Vec<Preference>,
    /// Someone is there to answer requests for permission.
    pub asks: bool,
    /// How often in a turn the agent may be told of checks that fail.
    pub follow_ups: u32,
    /// The most that the agent may report as its cost.
    pub budget: Option<f64>,
    /// Before each prompt, the folder's newer changes are brought in, unless they conflict.
    pub syncs: bool,
    /// The agent gets no tools and no rules.
    pub is_bare: bool,
    /// Between turns, another process may take the conversation over.
    pub yields: bool,
}

impl Setup {
    pub fn new(task: Task, agent: Agent) -> Self {
        Self {
            mailbox: Mailbox::default(),
            cwd: task.workspace.clone(),
            task,
            agent,
            openings: Openings::default(),
            open_files: None,
            preferences: Vec::new(),
            asks: false,
            follow_ups: 0,
            budget: None,
            syncs: false,
            is_bare: false,
            yields: false,
        }
    }
}

impl Conversation {
    /// The agent starts at the first wish. `on` hears each event, in order, and holds the agent up while it runs.
    pub fn start(
        engine: &Engine,
        setup: Setup,
        on: impl FnMut(&Numbered) + Send + 'static,
    ) -> Result<Self> {
        let mailbox = setup.mailbox.clone();
        let (scribe, engine) = Scribe::new(engine, &setup, Box::new(on))?;
        let door = door::open(&engine, &setup.task, mailbox.clone(), setup.yields)?;
        let (talk, ended) = (Talk::new(engine, setup, scribe)?, mailbox.clone());
        let hold = move || {
            let ran = talk.run();
            drop(door);
            ended.end();
            ran
        };
        Ok(Self { mailbox, thread: Some(std::thread::Builder::new().spawn(hold)?) })
    }

    pub fn mailbox(&self) -> &Mailbox {
        &self.mailbox
    }

    pub fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Runs one turn with its checks and follow-ups, and ends the agent.
    pub fn only_turn(self, prompt: Prompt) -> (Result<Outcome>, Ran) {
        let outcome = self.mailbox.request(Wish::Prompt(prompt));
        let ran = self.finish();
        (outcome(), ran)
    }

    /// Waits until the queue is served and the agent has ended. The task keeps its changes.
    pub fn finish(mut self) -> Ran {
        self.mailbox.close();
        self.thread.take().and_then(|thread| thread.join().ok()).unwrap_or_default()
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.mailbox.quit();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
