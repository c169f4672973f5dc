//! What a keeper and its clients say to each other. A connection carries one request.

use std::path::PathBuf;
use std::time::Duration;

use kule_policy::{HostName, Sources};
use kule_proxy::{Key, Record, Upstream};
use kule_sandbox::{Plan, SetupError};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Comes with the run's channel and its passed streams. After the answer, the keeper sends
    /// notices until the client has finished sending.
    Run(Box<Plan>, Option<Box<Network>>, Vec<crate::SharedFile>),
    /// Comes with a lock to hold while they run. After the answer, the keeper sends their troubles.
    Services(Vec<Service>, Box<Network>),
    /// Comes with the pipes of a pause. The answer comes with the keeper's lock and the copy's trees.
    Edit,
    Questions,
    /// Answers one question, for the connections that wait on it and no others.
    Answer {
        id: String,
        allow: bool,
    },
    /// Replaces the remembered answers.
    Rules(Vec<HostRule>),
    Publish(Port),
    Published,
    Stop,
}

pub(crate) type Answer<T = ()> = Result<T, KeeperError>;

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct KeeperError {
    pub message: String,
    pub hint: String,
    /// The part of the sandbox that failed, if one did.
    pub part: Option<kule_sandbox::Part>,
}

/// One run's way out. It ends with the run, and so do the run's placeholders.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Network {
    pub policy: Sources,
    pub agent_hosts: Vec<HostName>,
    /// The first connection to each of these is refused, if it would ask.
    pub news_hosts: Vec<HostName>,
    pub registries: Vec<Registry>,
    /// The user's answers, oldest first. They can change while the run lasts.
    pub remembered: Vec<HostRule>,
    /// Those for this run alone.
    pub allowed: Vec<HostRule>,
    pub keys: Vec<Key>,
    pub upstream: Upstream,
    /// How long a connection that asks is held. With zero, it is refused at once.
    pub patience: Duration,
    pub publish: Vec<Port>,
    /// While this file is locked, it holds the number of a port that no rule opens.
    pub daemon_lock: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    pub plan: Plan,
}

/// A service that cannot be used.
#[derive(Debug, Serialize, Deserialize)]
pub struct Trouble {
    pub name: String,
    /// Such as `ended with code 1`.
    pub what: String,
}

/// The user's answer on a host for which the policy asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostRule {
    pub host: HostName,
    /// `None` stands for the web's two ports.
    pub port: Option<u16>,
    pub allow: bool,
    /// It may be at a private address.
    pub private: bool,
}

/// A host that one of the user's package managers downloads from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Registry {
    pub host: HostName,
    pub port: u16,
}

/// A port of the task, and where on the host's loopback it appears.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub inside: u16,
    /// `None` is the same number if that is free, and otherwise any.
    pub outside: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub host: HostName,
    pub port: u16,
}

/// What the owner of a run is told while it lasts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Notice {
    Connection(Record),
    Asked(Question),
    /// The question with this id waits no longer.
    Settled(String),
    Published(Port),
}

impl KeeperError {
    pub(crate) fn new(message: impl ToString, hint: impl ToString) -> Self {
        Self { message: message.to_string(), hint: hint.to_string(), part: None }
    }

    pub fn not_live() -> Self {
        Self::new(
            "nothing with a network is running in the task",
            "start its server first, or publish from the start: `kule exec -c --publish PORT -- COMMAND`",
        )
    }
}

impl From<SetupError> for KeeperError {
    fn from(error: SetupError) -> Self {
        Self { part: Some(error.part), ..Self::new(&error, error.hint()) }
    }
}

impl From<kule_proxy::ProxyError> for KeeperError {
    fn from(error: kule_proxy::ProxyError) -> Self {
        Self::new(&error, error.hint())
    }
}

impl From<std::io::Error> for KeeperError {
    fn from(error: std::io::Error) -> Self {
        SetupError { part: kule_sandbox::Part::Process, cause: error.to_string() }.into()
    }
}
