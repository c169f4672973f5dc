//! How other processes follow a conversation, and answer or stop it. No task can reach its socket.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use kule_engine::{Engine, Result, Task};
use serde::{Deserialize, Serialize};

use crate::listener::Listening;
use crate::{Event, Live, Mailbox};

#[derive(Serialize, Deserialize)]
pub enum Knock {
    /// The owner then sends a [`Live`] at once, and whenever it or the stored events have changed.
    Follow {
        answers: bool,
    },
    /// The owner sends one [`Live`].
    Look,
    Cancel,
    /// Cancel, and end the agent.
    Stop,
    /// Another process wants the conversation. The app gives it up between turns.
    Release,
    Answer {
        request: u64,
        option: Option<String>,
    },
}

/// Follows a task's conversation, whoever holds it. Events come from the store, so none is lost or doubled.
pub struct Follower {
    task: Task,
    after: u32,
    answers: bool,
    line: Option<BufReader<UnixStream>>,
    live: Option<Live>,
}

/// How often an owner writes to a follower, to see that it is still there.
const HEARTBEAT: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) fn open(
    engine: &Engine,
    task: &Task,
    mailbox: Mailbox,
    yields: bool,
) -> Result<Listening> {
    Ok(Listening::start(engine.open_door(task)?, move |stream| {
        drop(serve(&stream, &mailbox, yields))
    })?)
}

fn serve(mut stream: &UnixStream, mailbox: &Mailbox, yields: bool) -> io::Result<()> {
    match serde_json::from_str(
        &BufReader::new(stream).lines().next().transpose()?.unwrap_or_default(),
    )? {
        Knock::Look => serde_json::to_writer(stream, &mailbox.await_change(&mut None, HEARTBEAT))?,
        Knock::Cancel => mailbox.cancel(),
        Knock::Stop => mailbox.quit(),
        Knock::Release => stream.write_all(&[u8::from(yields && mailbox.close_if_idle())])?,
        Knock::Answer { request, option } => mailbox.answer(request, option),
        Knock::Follow { answers } => {
            let (_counted, mut seen) = (answers.then(|| mailbox.count_answerer()), None);
            while let Some(live) = mailbox.await_change(&mut seen, HEARTBEAT) {
                stream.write_all(&[serde_json::to_vec(&live)?, vec![b'\n']].concat())?;
            }
        }
    }
    Ok(())
}

impl Knock {
    /// `None` if no process holds the conversation.
    pub fn send(&self, engine: &Engine, task: &Task) -> Option<UnixStream> {
        let mut stream = engine.knock(task)?;
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        stream
            .write_all(&[serde_json::to_vec(self).ok()?, vec![b'\n']].concat())
            .ok()
            .map(|()| stream)
    }
}

impl Live {
    pub fn of(engine: &Engine, task: &Task) -> Option<Self> {
        let stream = Knock::Look.send(engine, task)?;
        stream.set_read_timeout(Some(2 * HEARTBEAT)).ok()?;
        match io::read_to_string(stream) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Some(Self::suspended()),
            read => serde_json::from_str(&read.ok()?).ok()?,
        }
    }

    /// For an owner that does not answer, as after Ctrl-Z.
    fn suspended() -> Self {
        Self { is_busy: true, ..Self::default() }
    }
}

impl Follower {
    /// With `answers`, requests for permission wait for this follower.
    pub fn new(task: Task, after: u32, answers: bool) -> Self {
        Self { task, after, answers, line: None, live: None }
    }

    /// Waits a moment for news, and hands over the new events. `None` if nobody holds the conversation.
    pub fn next(
        &mut self,
        engine: &Engine,
        each: &mut dyn FnMut(u32, Event),
    ) -> Result<Option<Live>> {
        let live = self.hear(engine);
        self.after = engine.replay(&self.task, self.after, each)?;
        Ok(live)
    }

    fn hear(&mut self, engine: &Engine) -> Option<Live> {
        if self.line.is_none() {
            self.line = Knock::Follow { answers: self.answers }
                .send(engine, &self.task)
                .map(BufReader::new);
        }
        match self.line.as_mut()?.lines().next() {
            Some(Ok(line)) => self.live = serde_json::from_str(&line).ok(),
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                _ = self.live.get_or_insert_with(Live::suspended)
            }
            _ => (self.line, self.live) = (None, None),
        }
        self.live.clone()
    }
}
