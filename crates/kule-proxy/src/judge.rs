use kule_policy::{HostName, Judgement};
use serde::{Deserialize, Serialize};

/// Decides on connections and hears how they ended. It is called on the proxy's own threads, so it
/// must not block for long.
pub trait Judge: Send + Sync + 'static {
    /// Called before the name is resolved.
    fn judge(&self, host: &HostName, port: u16) -> Judgement;

    /// Whether a host that passes may be at a private, loopback or link-local address.
    fn allows_private(&self, _host: &HostName, _port: u16) -> bool {
        false
    }

    /// Called once for each tunnel and each plain request, when it ends.
    fn record(&self, record: Record);
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Printable ASCII, even when the client sent something that is not a host name.
    pub host: String,
    pub port: u16,
    pub outcome: Outcome,
    /// The policy's deciding rules, or the proxy's own check that refused.
    pub rule: String,
    pub detail: Option<String>,
    /// Bytes from the client.
    pub sent: u64,
    /// Bytes to the client.
    pub received: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Refused,
    /// It was allowed, but did not work.
    Failed,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Outcome::Passed => "passed",
            Outcome::Refused => "refused",
            Outcome::Failed => "failed",
        }
    }
}
