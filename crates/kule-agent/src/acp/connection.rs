//! JSON-RPC with an agent: sends calls, and serves what comes in while one is open.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::message::Message;
use super::offer::Offer;
use super::pipes::{Inbox, Outbox, Received, Remote};
use super::updates;
use crate::{AgentError, Permission, Update};

const METHOD_NOT_FOUND: i64 = -32601;
const MAX_OPEN: usize = 64;

/// Whether someone is there to answer a request for permission.
pub type Asks = std::sync::Arc<dyn Fn() -> bool + Send + Sync>;

pub struct Connection {
    inbox: Inbox,
    /// `None` once it is closed.
    outbox: Option<Outbox>,
    calls: u64,
    /// `None` between turns.
    pub asks: Option<Asks>,
    pub offer: Offer,
    pub requests: u64,
    /// Those that wait, each with the agent's own id for it.
    open: BTreeMap<u64, (Box<RawValue>, Permission)>,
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
        Connection {
            inbox: Inbox::new(from),
            outbox: Some(Outbox::new(to)),
            calls: 0,
            asks: None,
            offer: Offer::default(),
            requests: 0,
            open: BTreeMap::new(),
        }
    }

    pub fn remote(&self) -> &Remote {
        &self.inbox.remote
    }

    pub fn call(&mut self, method: &'static str, params: Value) -> Result<Call, AgentError> {
        self.calls += 1;
        let id = self.calls;
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))?;
        Ok(Call { id, method })
    }

    pub fn notify(&self, method: &str, params: Value) -> Result<(), AgentError> {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}))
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
                Received::Answer(request, option) => {
                    self.settle(request, option, on)?;
                    continue;
                }
                Received::Cancel => return Ok(Wake::Cancel),
                Received::Deadline => return Ok(Wake::Deadline),
                Received::Woken => continue,
            };
            let Some(message) = Message::parse(&line) else { continue };
            if message.answers(call.id) {
                return message.result(call.method).map(Wake::Answer);
            }
            self.serve(&message, on)?;
        }
    }

    /// Serves what comes in, until the remote wakes it.
    pub fn idle(&mut self, on: &mut dyn FnMut(Update)) -> Result<(), AgentError> {
        loop {
            match self.inbox.receive(None)? {
                Received::Line(line) => {
                    Message::parse(&line).map_or(Ok(()), |message| self.serve(&message, on))?
                }
                Received::Woken => return Ok(()),
                Received::Answer(..) | Received::Cancel | Received::Deadline => {}
            }
        }
    }

    /// Cancels the open requests for permission, and from now on each new one.
    pub fn stop_asking(&mut self, on: &mut dyn FnMut(Update)) {
        self.asks = None;
        while let Some(&request) = self.open.keys().next() {
            let _ = self.settle(request, None, on);
        }
    }

    pub fn close(mut self, deadline: Instant, on: &mut dyn FnMut(Update)) {
        self.outbox = None;
        loop {
            match self.inbox.receive(Some(deadline)) {
                Ok(Received::Line(line)) => {
                    _ = Message::parse(&line).map(|message| self.serve(&message, on))
                }
                Ok(Received::Answer(..) | Received::Woken) => {}
                _ => return,
            }
        }
    }

    /// Handles a request or a notification from the agent.
    fn serve(
        &mut self,
        message: &Message<'_>,
        on: &mut dyn FnMut(Update),
    ) -> Result<(), AgentError> {
        let outcome = match (message.method.as_deref(), message.id) {
            (None, _) => return Ok(()),
            (Some("session/update"), _) => {
                on(match updates::session_update(message.params()) {
                    Update::Other { raw } if self.offer.revise(&raw) => {
                        Update::Settings { settings: self.offer.settings() }
                    }
                    update => update,
                });
                json!({"result": {}})
            }
            (Some("session/request_permission"), Some(id)) => {
                self.requests += 1;
                let permission = updates::permission(self.requests, message.params());
                let waits = self.asks.as_ref().is_some_and(|asks| asks())
                    && !permission.options.is_empty()
                    && self.open.len() < MAX_OPEN;
                self.open.insert(self.requests, (id.to_owned(), permission.clone()));
                if !waits {
                    return self.settle(self.requests, None, on);
                }
                on(Update::PermissionAsked(permission));
                return Ok(());
            }
            _ => json!({"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}),
        };
        message.id.map_or(Ok(()), |id| self.send(Reply { jsonrpc: "2.0", id, outcome }))
    }

    /// Kule never answers for the user, nor with an option that the agent did not offer.
    fn settle(
        &mut self,
        request: u64,
        option: Option<String>,
        on: &mut dyn FnMut(Update),
    ) -> Result<(), AgentError> {
        let Some((id, permission)) = self.open.remove(&request) else { return Ok(()) };
        let (outcome, update) =
            match option.filter(|id| permission.options.iter().any(|option| option.id == *id)) {
                Some(option) => (
                    json!({"outcome": "selected", "optionId": option}),
                    Update::PermissionAnswered { request, option },
                ),
                None => (json!({"outcome": "cancelled"}), Update::PermissionCancelled(permission)),
            };
        on(update);
        self.send(Reply {
            jsonrpc: "2.0",
            id: &id,
            outcome: json!({"result": {"outcome": outcome}}),
        })
    }

    fn send(&self, message: impl Serialize) -> Result<(), AgentError> {
        self.outbox.as_ref().map_or(Ok(()), |outbox| outbox.send(message))
    }
}

#[derive(Serialize)]
struct Reply<'a> {
    jsonrpc: &'static str,
    id: &'a RawValue,
    #[serde(flatten)]
    outcome: Value,
}
