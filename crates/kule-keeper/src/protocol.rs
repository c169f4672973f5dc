//! What a keeper and its clients say to each other. A connection carries one request.

use kule_policy::{HostName, Sources};
use kule_proxy::{Key, Upstream};
use kule_sandbox::{Plan, SetupError};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Comes with the run's channel and its passed streams. After the answer, the keeper sends a
    /// `Record` for each connection, until the client has finished sending.
    Run(Box<Plan>, Option<Box<Network>>),
    /// Comes with the pipes of a pause. The answer comes with the keeper's lock and the copy's trees.
    Edit,
    Stop,
}

pub(crate) type Answer = Result<(), KeeperError>;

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
    pub allowed: Vec<Allowed>,
    pub keys: Vec<Key>,
    pub upstream: Upstream,
}

/// The user's yes to a host for which the policy asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allowed {
    pub host: HostName,
    /// `None` stands for the web's two ports.
    pub port: Option<u16>,
    /// It may be at a private address.
    pub private: bool,
}

impl From<SetupError> for KeeperError {
    fn from(error: SetupError) -> Self {
        Self { message: error.to_string(), hint: error.hint().into(), part: Some(error.part) }
    }
}

impl From<kule_proxy::ProxyError> for KeeperError {
    fn from(error: kule_proxy::ProxyError) -> Self {
        Self { message: error.to_string(), hint: error.hint(), part: None }
    }
}

impl From<std::io::Error> for KeeperError {
    fn from(error: std::io::Error) -> Self {
        SetupError { part: kule_sandbox::Part::Process, cause: error.to_string() }.into()
    }
}
