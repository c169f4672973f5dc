//! The conversations that the daemon holds.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kule_conversation::{Conversation, Mailbox, Pairing, Setup, pair};
use kule_engine::{Engine, MAX_PATIENCE, Openings, Result, Task};
use parking_lot::Mutex;

#[derive(Default)]
pub struct Conversations {
    held: Mutex<HashMap<String, Held>>,
    /// A start can take long, as it may install the agent.
    starting: Mutex<()>,
}

struct Held {
    conversation: Conversation,
    agent: String,
    last_busy: Instant,
}

/// An agent that waits takes memory, and can resume later.
const REST: Duration = Duration::from_secs(10 * 60);

impl Conversations {
    pub fn mailbox(&self, task: &str) -> Option<Mailbox> {
        let held = self.held.lock();
        held.get(task)
            .map(|held| held.conversation.mailbox().clone())
            .filter(|mailbox| !mailbox.is_closed())
    }

    /// That of `task`, or of a fork if the task has another agent than the one named.
    pub fn open(
        &self,
        engine: &mut Engine,
        task: Task,
        agent: Option<&str>,
        open_files: Option<u64>,
    ) -> Result<(Task, Mailbox)> {
        let fitting = |id: &str| {
            let fits = self
                .held
                .lock()
                .get(id)
                .is_some_and(|held| agent.is_none_or(|agent| agent == held.agent));
            self.mailbox(id).filter(|_| fits)
        };
        if let Some(mailbox) = fitting(&task.id) {
            return Ok((task, mailbox));
        }
        let _alone = self.starting.lock();
        if let Some(mailbox) = fitting(&task.id) {
            return Ok((task, mailbox));
        }
        let Pairing { agent, task, .. } = pair(engine, task, agent)?;
        self.close(&task.id);
        let (name, openings) = (
            agent.profile.name.clone(),
            Openings { patience: MAX_PATIENCE, ..Openings::default() },
        );
        let setup = Setup {
            openings,
            open_files,
            asks: true,
            yields: true,
            follow_ups: engine.usual_follow_ups()?,
            ..Setup::new(task.clone(), agent)
        };
        let conversation = Conversation::start(engine, setup, |_| {})?;
        let mailbox = conversation.mailbox().clone();
        self.held
            .lock()
            .insert(task.id.clone(), Held { conversation, agent: name, last_busy: Instant::now() });
        Ok((task, mailbox))
    }

    /// Waits until its agent has ended.
    pub fn close(&self, task: &str) {
        let held = self.held.lock().remove(task);
        drop(held);
    }

    pub fn close_all(&self) {
        drop(std::mem::take(&mut *self.held.lock()));
    }

    /// Lets go of those that have rested or ended. Says whether any is at work.
    pub fn tend(&self) -> bool {
        let mut all = self.held.lock();
        all.retain(|_, held| !held.conversation.has_ended());
        let mut is_working = false;
        for held in all.values_mut() {
            if held.conversation.mailbox().is_busy() {
                (held.last_busy, is_working) = (Instant::now(), true);
            } else if held.last_busy.elapsed() > REST {
                held.conversation.mailbox().close_if_idle();
            }
        }
        is_working
    }
}
