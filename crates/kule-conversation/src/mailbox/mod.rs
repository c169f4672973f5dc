//! How front ends reach a conversation, from any thread.

mod followers;

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};

use kule_agent::{Permission, Preference, Remote, Setting, StopReason};
use kule_engine::{Error, Result};
use parking_lot::{Condvar, Mutex};

pub use self::followers::Live;
use crate::Prompt;

#[derive(Clone, Default)]
pub struct Mailbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changes: Condvar,
}

/// Wishes are served one at a time, in order. Each starts the agent if that is not running.
pub enum Wish {
    Open,
    Prompt(Prompt),
    Choose(Preference),
}

pub struct Outcome {
    pub reason: StopReason,
    /// The turn changed the copy, and checks fail because of that.
    pub is_red: bool,
    pub settings: Vec<Setting>,
}

pub(crate) struct Letter {
    pub wish: Wish,
    pub done: Box<dyn FnOnce(Result<Outcome>) + Send>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Letter>,
    /// Of the agent that is running.
    remote: Option<Remote>,
    is_busy: bool,
    is_cancelled: bool,
    cancels: u64,
    is_closed: bool,
    is_quit: bool,
    has_ended: bool,
    /// The requests that wait for an answer.
    permissions: Vec<Permission>,
    /// Each follower that could give one holds a clone.
    answerers: Arc<()>,
    /// Grows with each change that followers must hear of.
    version: u64,
}

const MAX_QUEUED: usize = 100;

impl Mailbox {
    /// `done` is called once, after the last event of the wish.
    pub fn send(&self, wish: Wish, done: impl FnOnce(Result<Outcome>) + Send + 'static) {
        let mut state = self.0.state.lock();
        match state.room() {
            Ok(()) => self.queue(&mut state, Letter { wish, done: Box::new(done) }),
            Err(refusal) => {
                drop(state);
                done(Err(refusal))
            }
        }
    }

    /// For a sender that learns the outcome from the events. Fails only if the wish is not queued.
    pub fn try_send(&self, wish: Wish) -> Result<()> {
        let mut state = self.0.state.lock();
        state.room().map(|()| self.queue(&mut state, Letter { wish, done: Box::new(drop) }))
    }

    /// Sends a wish, and returns a way to wait for its outcome.
    pub fn request(&self, wish: Wish) -> impl FnOnce() -> Result<Outcome> + use<> {
        let (sender, outcome) = mpsc::channel();
        self.send(wish, move |outcome| drop(sender.send(outcome)));
        move || {
            outcome.recv().map_err(|_| {
                Error::new(
                    "the conversation ended unexpectedly",
                    "the task's changes are kept; open it again",
                )
            })?
        }
    }

    /// Cancels the turn, with its checks and follow-ups. The queue goes on.
    pub fn cancel(&self) {
        let mut state = self.0.state.lock();
        if state.has_work() {
            (state.is_cancelled, state.cancels) = (true, state.cancels + 1);
            state.remote.iter().for_each(Remote::cancel);
        }
    }

    /// Takes back the queued prompts that `is_meant` picks by their place in the queue, and returns their texts.
    pub fn withdraw(&self, is_meant: impl Fn(usize) -> bool) -> Vec<String> {
        let (mut state, mut places) = (self.0.state.lock(), 0..);
        let is_taken =
            |letter: &Letter| letter.prompt().is_some() && places.next().is_some_and(&is_meant);
        let (taken, kept): (VecDeque<_>, _) = state.queue.drain(..).partition(is_taken);
        state.queue = kept;
        self.changed(&mut state);
        drop(state);
        let give_up = |letter: Letter| {
            let text = letter.prompt().map(Into::into);
            (letter.done)(Ok(Outcome::of(StopReason::Cancelled)));
            text
        };
        taken.into_iter().filter_map(give_up).collect()
    }

    /// Answers a request for permission with the id of one of its options. Anything else cancels the request.
    pub fn answer(&self, request: u64, option: Option<String>) {
        self.0.state.lock().remote.as_ref().inspect(|remote| remote.answer(request, option));
    }

    /// How many prompts wait.
    pub fn queued(&self) -> usize {
        self.0.state.lock().queue.iter().filter_map(Letter::prompt).count()
    }

    pub fn is_busy(&self) -> bool {
        self.0.state.lock().has_work()
    }

    /// The conversation ends when the queue is empty.
    pub fn close(&self) {
        let mut state = self.0.state.lock();
        state.is_closed = true;
        self.wake(&mut state);
    }

    /// Says whether it is closed now.
    pub fn close_if_idle(&self) -> bool {
        let mut state = self.0.state.lock();
        state.is_closed |= !state.has_work();
        self.wake(&mut state);
        state.is_closed && !state.is_busy
    }

    pub fn is_closed(&self) -> bool {
        self.0.state.lock().is_closed
    }

    /// Ends the conversation now. What is queued is not sent.
    pub fn quit(&self) {
        self.0.state.lock().is_quit = true;
        self.close();
        self.cancel();
    }

    fn queue(&self, state: &mut State, letter: Letter) {
        state.queue.push_back(letter);
        self.wake(state);
    }

    fn wake(&self, state: &mut State) {
        state.remote.iter().for_each(Remote::wake);
        self.changed(state);
    }

    fn changed(&self, state: &mut State) {
        state.version += 1;
        self.0.changes.notify_all();
    }

    pub(crate) fn take(&self) -> Option<Letter> {
        let mut state = self.0.state.lock();
        let letter = state.queue.pop_front();
        state.is_busy = letter.is_some();
        letter
    }

    /// Ends the serving of a wish.
    pub(crate) fn served(&self, wish: &Wish) {
        let mut state = self.0.state.lock();
        state.is_busy = false;
        self.changed(&mut state);
        // A cancel during the start was meant for the prompt that waits for it.
        if matches!(wish, Wish::Prompt(_)) || state.queue.is_empty() {
            state.is_cancelled = false;
            state.remote.iter().for_each(Remote::forget_cancels);
        }
    }

    pub(crate) fn wait(&self) {
        self.0.changes.wait_while(&mut self.0.state.lock(), |state| {
            state.queue.is_empty() && !state.is_closed
        });
    }

    pub(crate) fn connect(&self, remote: Option<Remote>) {
        let mut state = self.0.state.lock();
        remote.iter().filter(|_| state.is_cancelled).for_each(Remote::cancel);
        state.remote = remote;
    }

    pub(crate) fn is_quit(&self) -> bool {
        self.0.state.lock().is_quit
    }

    pub(crate) fn is_over(&self) -> bool {
        let state = self.0.state.lock();
        state.is_closed && state.queue.is_empty()
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.state.lock().is_cancelled
    }

    pub(crate) fn cancels(&self) -> u64 {
        self.0.state.lock().cancels
    }
}

impl Outcome {
    pub(crate) fn of(reason: StopReason) -> Self {
        Self { reason, is_red: false, settings: Vec::new() }
    }
}

impl State {
    fn has_work(&self) -> bool {
        self.is_busy || !self.queue.is_empty()
    }

    fn room(&self) -> Result<()> {
        if self.is_closed {
            Err(Error::new("the conversation is closed", "open it again"))
        } else if self.queue.len() >= MAX_QUEUED {
            Err(Error::new(
                format!("{MAX_QUEUED} prompts are queued, which is the limit"),
                "send it when the agent has caught up",
            ))
        } else {
            Ok(())
        }
    }
}

impl Letter {
    fn prompt(&self) -> Option<&str> {
        if let Wish::Prompt(prompt) = &self.wish { Some(&prompt.text) } else { None }
    }
}
