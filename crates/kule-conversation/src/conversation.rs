//! A conversation, held on a thread of its own.

use std::io::Read;
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use kule_agent::Preference;
use kule_engine::{Agent, Engine, Error, Openings, Ran, Result, Task, Transcript};

use crate::scribe::Scribe;
use crate::talk::Talk;
use crate::{Knock, Mailbox, Numbered, Outcome, Prompt, Wish, door};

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

/// How long an owner gets to end its agent.
const HANDOVER: Duration = Duration::from_secs(8);
const TICK: Duration = Duration::from_millis(10);

/// Ends a task's conversation, whoever holds it, and all else that runs there. Says whether anything did.
pub fn stop(engine: &Engine, task: &Task) -> Result<bool> {
    let (was_held, deadline) =
        (Knock::Stop.send(engine, task).is_some(), Instant::now() + HANDOVER);
    while was_held && engine.knock(task).is_some() && Instant::now() < deadline {
        std::thread::sleep(TICK);
    }
    let is_running = engine.is_running(task);
    is_running.then(|| engine.end_runs(task)).transpose()?;
    Ok(was_held || is_running)
}

/// Fails unless this process could hold the task's conversation now.
pub fn claim(engine: &Engine, task: &Task) -> Result<Transcript> {
    take_over(engine, task, Mailbox::default())
}

pub(crate) fn take_over(engine: &Engine, task: &Task, mailbox: Mailbox) -> Result<Transcript> {
    let (deadline, mut is_coming) = (Instant::now() + HANDOVER, None);
    loop {
        let mailbox = mailbox.clone();
        if let Some(transcript) = engine.own_transcript(task, move || mailbox.touch())? {
            return Ok(transcript);
        }
        // An owner that does not answer is just starting, or just ending.
        let mut answer = [0];
        is_coming = is_coming.or_else(|| {
            Knock::Release.send(engine, task)?.read_exact(&mut answer).ok().map(|()| answer == [1])
        });
        if is_coming == Some(false) || Instant::now() > deadline {
            let hint = format!(
                "`kule attach {0}` follows it, `kule stop {0}` ends it, and `kule new --from {0}` forks the task",
                task.id
            );
            return Err(Error::new(format!("task {task} is in a conversation already"), hint));
        }
        std::thread::sleep(TICK);
    }
}
