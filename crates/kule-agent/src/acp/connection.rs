//! JSON-RPC with an agent: sends calls, and serves what comes in while one is open.

use std::io::{Read, Write};
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::message::Message;
use super::pipes::{Canceller, Inbox, Outbox, Received};
use super::updates;
use crate::{AgentError, Update};

const METHOD_NOT_FOUND: i64 = -32601;

pub struct Connection {
    inbox: Inbox,
    outbox: Outbox,
    calls: u64,
}

/// A request of ours that awaits its answer.
pub struct Call {
    id: u64,
    method: &'static str,
}

/// What ended a wait.
pub enum Wake<T> {
    Answer(T),
    Cancel,
    Deadline,
}

impl Connection {
    pub fn new(from: impl Read + Send + 'static, to: impl Write + Send + 'static) -> Self {
        Connection { inbox: Inbox::new(from), outbox: Outbox::new(to), calls: 0 }
    }

    pub fn canceller(&self) -> &Canceller {
        &self.inbox.canceller
    }

    pub fn call(&mut self, method: &'static str, params: Value) -> Result<Call, AgentError> {
        self.calls += 1;
        let id = self.calls;
        self.outbox
            .send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))?;
        Ok(Call { id, method })
    }

    pub fn notify(&self, method: &str, params: Value) -> Result<(), AgentError> {
        self.outbox.send(json!({"jsonrpc": "2.0", "method": method, "params": params}))
    }

    pub fn wait<T: DeserializeOwned>(
        &mut self,
        call: &Call,
        deadline: Option<Instant>,
        on: &mut dyn FnMut(Update),
    ) -> Result<Wake<T>, AgentError> {
        loop {
            let line = match self.inbox.receive(deadline)? {
                Received::Line(line) => line,
                Received::Cancel => return Ok(Wake::Cancel),
                Received::Deadline => return Ok(Wake::Deadline),
            };
            let Some(message) = Message::parse(&line) else { continue };
            if message.answers(call.id) {
                return message.result(call.method).map(Wake::Answer);
            }
            if let Some(reply) = serve(&message, on) {
                self.outbox.send(reply)?;
            }
        }
    }

    pub fn close(self, deadline: Instant, on: &mut dyn FnMut(Update)) {
        let Connection { mut inbox, outbox, .. } = self;
        drop(outbox);
        while let Ok(Received::Line(line)) = inbox.receive(Some(deadline)) {
            if let Some(message) = Message::parse(&line) {
                serve(&message, on);
            }
        }
    }
}

#[derive(Serialize)]
struct Reply<'a> {
    jsonrpc: &'static str,
    id: &'a RawValue,
    #[serde(flatten)]
    outcome: Value,
}

/// Handles a request or a notification from the agent, and gives the reply if it needs one.
fn serve<'a>(message: &Message<'a>, on: &mut dyn FnMut(Update)) -> Option<Reply<'a>> {
    let outcome = match message.method.as_deref()? {
        "session/update" => {
            on(updates::session_update(message.params()));
            json!({"result": {}})
        }
        // Kule never answers for the user.
        "session/request_permission" => {
            on(updates::permission_cancelled(message.params()));
            json!({"result": {"outcome": {"outcome": "cancelled"}}})
        }
        _ => json!({"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}),
    };
    Some(Reply { jsonrpc: "2.0", id: message.id?, outcome })
}
