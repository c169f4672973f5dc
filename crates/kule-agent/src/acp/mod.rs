//! The ACP client, and in `editor` the other side. Nothing outside this module knows the protocol.
//!
//! It reads the few fields it needs and ignores the rest, so it outlives changes to the schema.

mod connection;
mod editor;
mod markdown;
mod message;
mod offer;
mod part;
mod pipes;
mod updates;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::{AgentError, Profile, Server, Setting, StopReason, Update};
use connection::{Asks, Connection, Wake};
pub use editor::{Asked, Editor, FileDiff, FromEditor, ListedSession};
use offer::Offer;
pub use offer::Preference;
pub use part::Part;
pub use pipes::{MESSAGE_LIMIT, Remote};

const PROTOCOL_VERSION: u64 = 1;

/// A blocking ACP client. Updates reach the callback in order, on the caller's thread.
///
/// Its two threads end when the agent does, so end the agent after [`Client::close`].
pub struct Client {
    connection: Connection,
    timeouts: Timeouts,
    asks: Asks,
    takes_images: bool,
    is_stuck: bool,
}

/// A conversation that the agent has opened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Session {
    pub id: String,
    pub is_resumed: bool,
}

#[derive(Clone, Copy)]
pub struct Opening<'a> {
    pub cwd: &'a Path,
    pub profile: &'a Profile,
    /// How to sign in, if the agent asks.
    pub method: Option<&'a str>,
    pub servers: &'a [Server],
    /// An earlier session to go on in, if the agent can.
    pub resume: Option<&'a str>,
    pub preferences: &'a [Preference],
}

#[derive(Clone, Debug, Deserialize)]
pub struct SignInMethod {
    pub id: String,
    /// With `terminal`, the agent's own command signs in when it gets these arguments and variables.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Greeting {
    protocol_version: u64,
    #[serde(default)]
    agent_info: Value,
    #[serde(default)]
    agent_capabilities: Value,
    #[serde(default)]
    auth_methods: Value,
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
        Client {
            connection: Connection::new(from_agent, to_agent),
            timeouts: Timeouts::default(),
            asks: Arc::new(|| false),
            takes_images: false,
            is_stuck: false,
        }
    }

    pub fn with_timeouts(self, timeouts: Timeouts) -> Client {
        Client { timeouts, ..self }
    }

    /// During a turn, a request for permission waits for [`Remote::answer`] if `asks` says so then. Otherwise it is cancelled.
    pub fn asking(self, asks: impl Fn() -> bool + Send + Sync + 'static) -> Client {
        Client { asks: Arc::new(asks), ..self }
    }

    /// Its requests for permission get numbers above this one.
    pub fn numbering_after(mut self, request: u64) -> Client {
        self.connection.requests = request;
        self
    }

    pub fn remote(&self) -> Remote {
        self.connection.remote().clone()
    }

    /// Greets the agent, opens a session, and puts it in its profile's mode.
    pub fn open(
        &mut self,
        Opening { cwd, profile, method, servers, resume, preferences }: Opening<'_>,
        on: &mut dyn FnMut(Update),
    ) -> Result<Session, AgentError> {
        let cwd = cwd.to_str().ok_or_else(|| AgentError::PathNotUtf8 { path: cwd.into() })?;
        let greeting = self.initialize(json!({}), on)?;
        profile.check_version(greeting.agent_info["version"].as_str())?;
        let server = |Server { name, command, env }: &Server| {
            let env: Vec<Value> =
                env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
            json!({"name": name, "command": command.first(), "args": command.get(1..), "env": env})
        };
        let params =
            json!({"cwd": cwd, "mcpServers": servers.iter().map(server).collect::<Value>()});
        let resume = resume.filter(|_| greeting.agent_capabilities["loadSession"] == true);
        self.takes_images = greeting.agent_capabilities["promptCapabilities"]["image"] == true;
        let (session, offer) = match (self.begin(&params, resume, on), method) {
            (Err(AgentError::SignInNeeded { .. }), Some(method)) => {
                self.authenticate(method, on)?;
                self.begin(&params, resume, on)?
            }
            (begun, _) => begun?,
        };
        self.connection.offer = offer;
        let has_own_mode = preferences.iter().any(|preference| preference.setting == "mode");
        if let Some(mode) = profile.mode.as_ref().filter(|_| !has_own_mode) {
            self.set_mode(&session, mode, on)?;
        }
        preferences.iter().try_for_each(|preference| self.choose(&session, preference, on))?;
        Ok(session)
    }

    /// What the open session offers.
    pub fn settings(&self) -> Vec<Setting> {
        self.connection.offer.settings()
    }

    pub fn choose(
        &mut self,
        session: &Session,
        preference: &Preference,
        on: &mut dyn FnMut(Update),
    ) -> Result<(), AgentError> {
        let (method, mut params, chosen) = self.connection.offer.call(preference)?;
        params["sessionId"] = session.id.clone().into();
        let answer = self.set_up(method, params, &mut of_settings(on))?;
        self.connection.offer.set(&preference.setting, &chosen);
        // Another model may come with other efforts.
        self.connection.offer.revise(&answer);
        Ok(())
    }

    /// Loads a session, or else makes one.
    fn begin(
        &mut self,
        params: &Value,
        resume: Option<&str>,
        on: &mut dyn FnMut(Update),
    ) -> Result<(Session, Offer), AgentError> {
        if let Some(id) = resume {
            let mut params = params.clone();
            params["sessionId"] = id.into();
            // The agent replays the conversation, which Kule has stored already.
            match self.set_up("session/load", params, &mut |update| {
                if let Update::Commands { .. } = update {
                    on(update)
                }
            }) {
                Ok(offer) => {
                    return Ok((Session { id: id.into(), is_resumed: true }, Offer::of(&offer)));
                }
                Err(AgentError::Remote { .. }) => {}
                Err(other) => return Err(other),
            }
        }
        let offer: Value = self.set_up("session/new", params.clone(), on)?;
        let id = offer["sessionId"].as_str().ok_or_else(|| AgentError::Malformed {
            method: "session/new",
            message: "missing field `sessionId`".into(),
        })?;
        Ok((Session { id: id.into(), is_resumed: false }, Offer::of(&offer)))
    }

    /// Greets the agent, and returns the ways in which it can sign in.
    pub fn sign_in_methods(&mut self) -> Result<Vec<SignInMethod>, AgentError> {
        let methods = self.initialize(json!({"auth": {"terminal": true}}), &mut drop)?.auth_methods;
        Ok(methods
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|method| SignInMethod::deserialize(method).ok())
            .collect())
    }

    /// Has the agent sign in by itself. That can take as long as a person does, so set the timeouts to suit.
    pub fn authenticate(
        &mut self,
        method: &str,
        on: &mut dyn FnMut(Update),
    ) -> Result<(), AgentError> {
        match self.set_up("authenticate", json!({"methodId": method}), on) {
            Ok(IgnoredAny) => Ok(()),
            Err(AgentError::Remote { message, .. }) => Err(AgentError::SignInNeeded { message }),
            Err(AgentError::Silent { .. }) => {
                Err(AgentError::SignInNeeded { message: "it waited for a person".into() })
            }
            Err(other) => Err(other),
        }
    }

    /// Runs one turn. After a cancel the result is `Cancelled`, whatever the agent does.
    pub fn prompt(
        &mut self,
        session: &Session,
        parts: &[Part],
        on: &mut dyn FnMut(Update),
    ) -> Result<StopReason, AgentError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Ended {
            stop_reason: StopReason,
        }

        if self.connection.remote().take() {
            return Ok(StopReason::Cancelled);
        }
        if !self.takes_images && parts.iter().any(|part| matches!(part, Part::Image { .. })) {
            return Err(AgentError::NoImages);
        }
        let params = json!({"sessionId": session.id, "prompt": parts.iter().map(Part::block).collect::<Value>()});
        let call = self.connection.call("session/prompt", params)?;
        self.connection.asks = Some(self.asks.clone());
        let woken = self.connection.wait(&call, None, on);
        // An agent must hear of the cancel first, or it would take the turn to be going on.
        let told = matches!(woken, Ok(Wake::Cancel))
            .then(|| self.connection.notify("session/cancel", json!({"sessionId": session.id})));
        self.connection.stop_asking(on);
        if let Wake::Answer(Ended { stop_reason }) = woken? {
            return Ok(stop_reason);
        }
        // The turn is over for the user, so an agent that fails while it stops is no error.
        let deadline = Instant::now() + self.timeouts.cancel;
        let wound_down = told
            .and_then(Result::ok)
            .map(|()| self.connection.wait::<IgnoredAny>(&call, Some(deadline), on));
        self.is_stuck =
            !matches!(wound_down, Some(Ok(Wake::Answer(_)) | Err(AgentError::Remote { .. })));
        // Further cancels were meant for this turn, not the next.
        self.connection.remote().forget_cancels();
        Ok(StopReason::Cancelled)
    }

    /// Whether the agent never ended its last cancelled turn, and so may still be at work.
    pub fn is_stuck(&self) -> bool {
        self.is_stuck
    }

    /// Delivers what the agent says between turns, until [`Remote::wake`].
    pub fn idle(&mut self, on: &mut dyn FnMut(Update)) -> Result<(), AgentError> {
        self.connection.idle(on)
    }

    /// Closes the agent's input, and delivers what it still says until it exits or time is up.
    pub fn close(self, on: &mut dyn FnMut(Update)) {
        self.connection.close(Instant::now() + self.timeouts.close, on);
    }

    fn initialize(
        &mut self,
        capabilities: Value,
        on: &mut dyn FnMut(Update),
    ) -> Result<Greeting, AgentError> {
        // With neither `fs` nor `terminal`, the agent does its own I/O, inside the sandbox.
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": capabilities,
            "clientInfo": {"name": "kule", "version": env!("CARGO_PKG_VERSION")},
        });
        let greeting: Greeting = self.set_up("initialize", params, on)?;
        match greeting.protocol_version {
            PROTOCOL_VERSION => Ok(greeting),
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
        match self.set_up("session/set_mode", params, &mut of_settings(on)) {
            Ok(IgnoredAny) => {
                self.connection.offer.set("mode", mode);
                Ok(())
            }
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

/// Leaves out what an agent says of a setting that is being changed. Gemini tells of it as if its model had spoken.
fn of_settings(on: &mut dyn FnMut(Update)) -> impl FnMut(Update) {
    |update| {
        if !matches!(update, Update::Text { .. } | Update::Settings { .. }) {
            on(update);
        }
    }
}
