//! A task's stored conversation.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};

use kule_agent::Preference;
use kule_sandbox::AbsPath;
use kule_tree::Lock;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::home::replace_file;
use crate::store::{Durability, Store};
use crate::{Engine, Result, Task};

/// What is known of a conversation without reading it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Thread {
    pub agent: String,
    /// The start of its first prompt.
    pub title: String,
    pub updated: i64,
    /// The number of its last prompt's event.
    #[serde(skip)]
    pub turn: u32,
    pub state: TurnState,
    /// The agent's own name for it, by which that can load it again.
    #[serde(skip)]
    pub session: Option<String>,
    /// The rules that this session was last told.
    #[serde(skip)]
    pub rules: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnState {
    /// If no process holds the conversation, it was interrupted.
    #[default]
    Working,
    Done,
    /// It made checks fail.
    Red,
    Cancelled,
    Failed,
}

/// The right to add to a conversation, which one process has at a time.
///
/// A thread writes the events, so that no front end waits for the disk.
pub struct Transcript {
    orders: SyncSender<Order>,
    last: u32,
    _owned: Lock,
}

enum Order {
    Add(u32, String),
    Flush(SyncSender<Result<()>>),
}

/// With the two together, few bytes wait to be written.
const MAX_WAITING: usize = 512;
const LARGE: usize = 32 << 10;
const PAGE: u32 = 256;

impl Engine {
    /// `None` until a task's first prompt.
    pub fn thread(&self, task: &Task) -> Result<Option<Thread>> {
        self.store.thread(&task.id)
    }

    pub fn set_thread(&self, task: &Task, thread: &Thread) -> Result<()> {
        self.store.set_thread(&task.id, thread)
    }

    /// What the user has chosen in a task's conversation with this agent, such as its model.
    pub fn choices(&self, task: &Task, agent: &str) -> Vec<Preference> {
        let json = std::fs::read(self.choices_path(task, agent)).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    pub fn keep_choice(&self, task: &Task, agent: &str, choice: Preference) -> Result<()> {
        let mut all = self.choices(task, agent);
        choice.put_in(&mut all);
        let json = serde_json::to_vec(&all).map_err(io::Error::from)?;
        Ok(replace_file(&self.choices_path(task, agent), &json)?)
    }

    fn choices_path(&self, task: &Task, agent: &str) -> AbsPath {
        self.home.task(&task.id).join(format!("choices-{agent}"))
    }

    /// `None` if another has it. `stored` is called whenever more events can be read.
    pub fn own_transcript(
        &self,
        task: &Task,
        stored: impl Fn() + Send + 'static,
    ) -> Result<Option<Transcript>> {
        let Some(owned) = Lock::try_exclusive(&self.home.task(&task.id).join("conversing"))? else {
            return Ok(None);
        };
        let ((orders, queue), id) = (mpsc::sync_channel(MAX_WAITING), task.id.clone());
        let store = Store::open(&self.home.database())?;
        std::thread::Builder::new().spawn(move || write(&store, &id, &queue, stored))?;
        Ok(Some(Transcript { orders, last: self.store.last_event(&task.id)?, _owned: owned }))
    }

    /// Hands over the events after number `after`, in order, and returns the last number.
    pub fn replay<T: DeserializeOwned>(
        &self,
        task: &Task,
        mut after: u32,
        each: &mut dyn FnMut(u32, T),
    ) -> Result<u32> {
        loop {
            let page = self.store.events(&task.id, after, PAGE)?;
            let Some((last, _)) = page.last() else { return Ok(after) };
            after = *last;
            for (number, json) in page {
                each(number, serde_json::from_str(&json).map_err(io::Error::from)?);
            }
        }
    }

    /// The number of a conversation's newest event.
    pub fn last_event(&self, task: &Task) -> Result<u32> {
        self.store.last_event(&task.id)
    }
}

impl Transcript {
    /// Returns the event's number.
    pub fn add(&mut self, event: &impl Serialize) -> Result<u32> {
        let json = serde_json::to_string(event).map_err(io::Error::from)?;
        let is_large = json.len() > LARGE;
        self.last += 1;
        let _ = self.orders.send(Order::Add(self.last, json));
        if is_large { self.flush() } else { Ok(()) }.map(|()| self.last)
    }

    /// Waits until all is written, and tells of the first failure since the last time.
    pub fn flush(&self) -> Result<()> {
        let (done, outcome) = mpsc::sync_channel(1);
        let _ = self.orders.send(Order::Flush(done));
        outcome.recv().map_err(io::Error::other)?
    }
}

impl Drop for Transcript {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

fn write(store: &Store, task: &str, queue: &Receiver<Order>, stored: impl Fn()) {
    let mut outcome = Ok(());
    for first in queue {
        let (mut events, mut waiting) = (Vec::new(), Vec::new());
        for order in std::iter::once(first).chain(queue.try_iter().take(MAX_WAITING)) {
            match order {
                Order::Add(number, json) => events.push((number, json)),
                Order::Flush(done) => waiting.push(done),
            }
        }
        let add =
            || events.iter().try_for_each(|(number, json)| store.add_event(task, *number, json));
        if !events.is_empty() {
            outcome = outcome.and(store.transaction(Durability::Relaxed, add));
            stored();
        }
        for done in waiting {
            let _ = done.send(std::mem::replace(&mut outcome, Ok(())));
        }
    }
}
