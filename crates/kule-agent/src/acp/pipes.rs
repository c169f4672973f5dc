//! A thread on each of the agent's pipes, so that neither can block a cancel or a deadline.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use serde::Serialize;

use crate::AgentError;

/// The most bytes in one message from an agent.
pub const MESSAGE_LIMIT: usize = 64 << 20;

/// Lines read ahead. Past this the pipe fills, and a fast agent waits for a slow front end.
const READ_AHEAD: usize = 4;

/// Lines from the agent, interleaved with cancels and answers.
pub struct Inbox {
    events: mpsc::Receiver<Event>,
    answers: mpsc::Receiver<(u64, Option<String>)>,
    end: Option<End>,
    pub remote: Remote,
}

pub enum Received {
    Line(String),
    Cancel,
    Answer(u64, Option<String>),
    Deadline,
    Woken,
}

pub(super) enum Event {
    Line(String),
    End(End),
    Nudge,
}

pub(super) enum End {
    Closed,
    TooLong,
}

impl End {
    pub fn into_result(self) -> Result<(), AgentError> {
        match self {
            Self::Closed => Ok(()),
            Self::TooLong => Err(AgentError::MessageTooLong),
        }
    }
}

impl Inbox {
    pub fn new(from_agent: impl Read + Send + 'static) -> Inbox {
        let (sender, events) = mpsc::sync_channel(READ_AHEAD);
        let (to_answers, answers) = mpsc::channel();
        let remote = Remote {
            pending: Arc::default(),
            is_woken: Arc::default(),
            answers: to_answers,
            nudge: sender.clone(),
        };
        thread::spawn(move || {
            let mut reader = BufReader::with_capacity(64 << 10, from_agent);
            loop {
                let event = read_line(&mut reader);
                let last = matches!(event, Event::End(_));
                if sender.send(event).is_err() || last {
                    return;
                }
            }
        });
        Inbox { events, answers, end: None, remote }
    }

    /// Cancels and the deadline come before lines, so a flood delays neither.
    pub fn receive(&mut self, deadline: Option<Instant>) -> Result<Received, AgentError> {
        loop {
            if self.remote.take() {
                return Ok(Received::Cancel);
            }
            if let Ok((request, option)) = self.answers.try_recv() {
                return Ok(Received::Answer(request, option));
            }
            if self.remote.is_woken.swap(false, SeqCst) {
                return Ok(Received::Woken);
            }
            let event = match (&self.end, deadline) {
                (Some(End::Closed), _) => return Err(AgentError::Exited),
                (Some(End::TooLong), _) => return Err(AgentError::MessageTooLong),
                (None, None) => self.events.recv().ok(),
                (None, Some(deadline)) => deadline
                    .checked_duration_since(Instant::now())
                    .and_then(|left| self.events.recv_timeout(left).ok()),
            };
            match event {
                Some(Event::Line(line)) => return Ok(Received::Line(line)),
                Some(Event::End(end)) => self.end = Some(end),
                Some(Event::Nudge) => {}
                // The remote keeps the channel open, so only time can have run out.
                None => return Ok(Received::Deadline),
            }
        }
    }
}

pub(super) fn read_line(reader: &mut impl BufRead) -> Event {
    let mut line = Vec::new();
    let most = MESSAGE_LIMIT + "\r\n".len();
    match reader.take(most as u64).read_until(b'\n', &mut line) {
        Ok(0) | Err(_) => Event::End(End::Closed),
        Ok(_) => {
            line.pop_if(|last| *last == b'\n');
            line.pop_if(|last| *last == b'\r');
            if line.len() > MESSAGE_LIMIT {
                return Event::End(End::TooLong);
            }
            let lossy = |bad: std::string::FromUtf8Error| {
                String::from_utf8_lossy(bad.as_bytes()).into_owned()
            };
            Event::Line(String::from_utf8(line).unwrap_or_else(lossy))
        }
    }
}

/// Cancels what a [`Client`](crate::Client) is doing, or answers it, from any thread.
#[derive(Clone)]
pub struct Remote {
    pending: Arc<AtomicUsize>,
    is_woken: Arc<AtomicBool>,
    answers: mpsc::Sender<(u64, Option<String>)>,
    nudge: mpsc::SyncSender<Event>,
}

impl Remote {
    /// Never blocks. Between calls it applies to the next, which `idle` uses up. A second one
    /// stops the wait for the agent to wind down.
    pub fn cancel(&self) {
        self.pending.fetch_add(1, SeqCst);
        // If the queue is full, the client is about to wake anyway.
        let _ = self.nudge.try_send(Event::Nudge);
    }

    /// Makes [`Client::idle`](crate::Client::idle) return.
    pub fn wake(&self) {
        self.is_woken.store(true, SeqCst);
        let _ = self.nudge.try_send(Event::Nudge);
    }

    /// Drops the cancels that have not been used up.
    pub fn forget_cancels(&self) {
        self.pending.store(0, SeqCst);
    }

    /// Answers a request for permission with the id of one of its options. Anything else cancels the request.
    pub fn answer(&self, request: u64, option: Option<String>) {
        let _ = self.answers.send((request, option));
        let _ = self.nudge.try_send(Event::Nudge);
    }

    /// Uses up one cancel, if there is one.
    pub(super) fn take(&self) -> bool {
        self.pending.try_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok()
    }
}

/// Lines to the agent. Dropping it closes the agent's input, after what is queued.
pub struct Outbox {
    lines: mpsc::Sender<Vec<u8>>,
    unsent_bytes: Arc<AtomicUsize>,
}

impl Outbox {
    pub fn new(mut to_agent: impl Write + Send + 'static) -> Outbox {
        let (lines, queue) = mpsc::channel::<Vec<u8>>();
        let outbox = Outbox { lines, unsent_bytes: Arc::default() };
        let unsent_bytes = Arc::clone(&outbox.unsent_bytes);
        thread::spawn(move || {
            for line in queue {
                // The inbox reports a dead agent, after its last words.
                let _ = to_agent.write_all(&line).and_then(|()| to_agent.flush());
                unsent_bytes.fetch_sub(line.len(), SeqCst);
            }
        });
        outbox
    }

    /// Never blocks.
    pub fn send(&self, message: impl Serialize) -> Result<(), AgentError> {
        if self.unsent_bytes.load(SeqCst) > MESSAGE_LIMIT {
            return Err(AgentError::NotReading);
        }
        let mut line = serde_json::to_vec(&message).expect("messages are made of JSON values");
        line.push(b'\n');
        self.unsent_bytes.fetch_add(line.len(), SeqCst);
        self.lines.send(line).map_err(|_| AgentError::Exited)
    }
}
