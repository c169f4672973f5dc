use std::pin::Pin;

use kule_policy::{HostName, Judgement};
use serde::{Deserialize, Serialize};

/// Decides on connections and hears how they ended. It is called on the proxy's own threads, so it
/// must not block for long.
pub trait Judge: Send + Sync + 'static {
    /// Called before the name is resolved.
    fn judge(&self, host: &HostName, port: u16) -> Judgement;

    /// Puts a connection that asks to the user. It is held until this is ready.
    fn ask(&self, _host: &HostName, _port: u16) -> Pin<Box<dyn Future<Output = Answer> + Send>> {
        Box::pin(std::future::ready(Answer::NobodyToAsk))
    }

    /// Whether a host that passes may be at a private, loopback or link-local address.
    fn allows_private(&self, _host: &HostName, _port: u16) -> bool {
        false
    }

    /// Whether a host that passes may only be downloaded from.
    fn holds_to_downloads(&self, _host: &HostName, _port: u16) -> bool {
        false
    }

    /// Every host for which that may hold, since the proxy must be able to open its TLS.
    fn download_hosts(&self) -> Vec<HostName> {
        Vec::new()
    }

    /// The ports that a rule names for a host, besides the usual ones.
    fn ports_of(&self, _host: &HostName) -> Vec<u16> {
        Vec::new()
    }

    /// Called once for each tunnel and each plain request, when it ends.
    fn record(&self, record: Record);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    NobodyToAsk,
    TimedOut,
    TooManyQuestions,
}

/// The names that stand for a rule when the proxy's own check, or the lack of an answer, refuses.
pub mod checks {
    pub const PRIVATE_ADDRESS: &str = "private-address";
    pub const DAEMON: &str = "kules-own-daemon";
    pub const DOWNLOADS_ONLY: &str = "downloads-only";
    pub const FETCH_ONLY: &str = "fetch-only";
    pub const NEWS: &str = "the-agents-own-news";
    pub const REFUSED: &str = "you-refused-it";
    pub const TIMED_OUT: &str = "question-timed-out";
    pub const UNANSWERED: &str = "question-not-answered";
    pub const TOO_MANY_QUESTIONS: &str = "too-many-questions";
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
    /// It was refused only for want of the user's yes.
    pub asks: bool,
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

impl Record {
    /// `HOST:PORT`, as a rule would name it.
    pub fn target(&self) -> String {
        if self.host.contains(':') {
            format!("[{}]:{}", self.host, self.port)
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    /// Of something that did not work, with no bytes either way.
    pub fn failed(host: &str, port: u16, detail: impl Into<String>) -> Record {
        Record {
            host: host.into(),
            port,
            outcome: Outcome::Failed,
            rule: String::new(),
            detail: Some(detail.into()),
            asks: false,
            sent: 0,
            received: 0,
        }
    }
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
