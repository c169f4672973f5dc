//! The ACP client. Nothing outside this module knows the protocol.
//!
//! It reads the few fields it needs and ignores the rest, so it outlives changes to the schema.

mod connection;
mod message;
mod pipes;
mod updates;

use std::io::{Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::{AgentError, StopReason, Update};
use connection::{Connection, Wake};
pub use pipes::{Canceller, MESSAGE_LIMIT};

const PROTOCOL_VERSION: u64 = 1;

/// A blocking ACP client. Updates reach the callback in order, on the caller's thread.
///
/// Its two threads end when the agent does, so end the agent after [`Client::close`].
pub struct Client {
    connection: Connection,
    timeouts: Timeouts,
}

/// A conversation that the agent has opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    pub id: String,
}

/// How long the client waits. A turn itself may take any time.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// For each answer during start-up.
    pub start: Duration,
    /// For the agent to end a cancelled turn.
    pub cancel: Duration,
    /// For the agent to exit once its input is closed.
    pub close: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Timeouts {
            start: Duration::from_secs(60),
            cancel: Duration::from_secs(3),
            close: Duration::from_secs(1),
        }
    }
}

impl Client {
    pub fn new(
        from_agent: impl Read + Send + 'static,
        to_agent: impl Write + Send + 'static,
    ) -> Client {
        Client { connection: Connection::new(from_agent, to_agent), timeouts: Timeouts::default() }
    }

    pub fn with_timeouts(self, timeouts: Timeouts) -> Client {
        Client { timeouts, ..self }
    }

    pub fn canceller(&self) -> Canceller {
        self.connection.canceller().clone()
    }

    /// Greets the agent, opens a session in `cwd`, and puts it in `mode`.
    pub fn open(
        &mut self,
        cwd: &Path,
        mode: Option<&str>,
        on: &mut dyn FnMut(Update),
    ) -> Result<Session, AgentError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Opened {
            session_id: String,
        }

        let cwd = cwd.to_str().ok_or_else(|| AgentError::PathNotUtf8 { path: cwd.into() })?;
        self.initialize(on)?;
        let opened: Opened =
            self.set_up("session/new", json!({"cwd": cwd, "mcpServers": []}), on)?;
        let session = Session { id: opened.session_id };
        if let Some(mode) = mode {
            self.set_mode(&session, mode, on)?;
        }
        Ok(session)
    }

    /// Runs one turn. After a cancel the result is `Cancelled`, whatever the agent does.
    pub fn prompt(
        &mut self,
        session: &Session,
        text: &str,
        on: &mut dyn FnMut(Update),
    ) -> Result<StopReason, AgentError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Ended {
            stop_reason: StopReason,
        }

        if self.connection.canceller().take() {
            return Ok(StopReason::Cancelled);
        }
        let params = json!({"sessionId": session.id, "prompt": [{"type": "text", "text": text}]});
        let call = self.connection.call("session/prompt", params)?;
        if let Wake::Answer(Ended { stop_reason }) = self.connection.wait(&call, None, on)? {
            return Ok(stop_reason);
        }
        // The turn is over for the user, so an agent that fails while it stops is no error.
        let deadline = Instant::now() + self.timeouts.cancel;
        let _ = self
            .connection
            .notify("session/cancel", json!({"sessionId": session.id}))
            .and_then(|()| self.connection.wait::<IgnoredAny>(&call, Some(deadline), on));
        // Further cancels were meant for this turn, not the next.
        while self.connection.canceller().take() {}
        Ok(StopReason::Cancelled)
    }

    /// Closes the agent's input, and delivers what it still says until it exits or time is up.
    pub fn close(self, on: &mut dyn FnMut(Update)) {
        self.connection.close(Instant::now() + self.timeouts.close, on);
    }

    fn initialize(&mut self, on: &mut dyn FnMut(Update)) -> Result<(), AgentError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Initialized {
            protocol_version: u64,
        }

        // With neither `fs` nor `terminal`, the agent does its own I/O, inside the sandbox.
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "kule", "version": env!("CARGO_PKG_VERSION")},
        });
        match self.set_up::<Initialized>("initialize", params, on)?.protocol_version {
            PROTOCOL_VERSION => Ok(()),
            version => Err(AgentError::UnsupportedVersion { version }),
        }
    }

    fn set_mode(
        &mut self,
        session: &Session,
        mode: &str,
        on: &mut dyn FnMut(Update),
    ) -> Result<(), AgentError> {
        let params = json!({"sessionId": session.id, "modeId": mode});
        match self.set_up("session/set_mode", params, on) {
            Ok(IgnoredAny) => Ok(()),
            Err(AgentError::Remote { message, .. }) => {
                Err(AgentError::ModeRefused { mode: mode.into(), message })
            }
            Err(other) => Err(other),
        }
    }

    /// One step of start-up, where there is no work to lose, so a cancel needs no grace.
    fn set_up<T: DeserializeOwned>(
        &mut self,
        method: &'static str,
        params: Value,
        on: &mut dyn FnMut(Update),
    ) -> Result<T, AgentError> {
        let waited = self.timeouts.start;
        let call = self.connection.call(method, params)?;
        match self.connection.wait(&call, Some(Instant::now() + waited), on)? {
            Wake::Answer(answer) => Ok(answer),
            Wake::Cancel => Err(AgentError::Cancelled),
            Wake::Deadline => Err(AgentError::Silent { method, waited }),
        }
    }
}
