//! The JSON-RPC envelope of one line from an agent.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use crate::AgentError;

const AUTH_REQUIRED: i64 = -32000;

/// The parts stay raw, because a parsed tree can take forty times the memory of its text.
#[derive(Deserialize)]
pub struct Message<'a> {
    /// Tells a message from a log line that happens to be JSON.
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
    #[serde(borrow)]
    pub id: Option<&'a RawValue>,
    pub method: Option<String>,
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

impl<'a> Message<'a> {
    /// `None` for whatever else an agent prints, such as a banner.
    pub fn parse(line: &'a str) -> Option<Self> {
        // A banner with no final newline shares a line with the first message.
        serde_json::from_str(&line[line.find('{')?..]).ok()
    }

    pub fn params(&self) -> &'a RawValue {
        self.params.unwrap_or(RawValue::NULL)
    }

    pub fn answers(&self, call: u64) -> bool {
        match (&self.method, self.id) {
            (Some(_), _) => false,
            (None, Some(id)) => id.get().parse() == Ok(call),
            // The agent could not read a request's id, and only one is ever open.
            (None, None) => self.error.is_some(),
        }
    }

    pub fn result<T: DeserializeOwned>(&self, method: &'static str) -> Result<T, AgentError> {
        let malformed =
            |error: serde_json::Error| AgentError::Malformed { method, message: error.to_string() };
        match self.error {
            Some(raw) => {
                Err(serde_json::from_str(raw.get()).map_or_else(malformed, Failure::error))
            }
            None => {
                serde_json::from_str(self.result.unwrap_or(RawValue::NULL).get()).map_err(malformed)
            }
        }
    }
}

#[derive(Deserialize)]
struct Failure<'a> {
    code: i64,
    message: String,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

impl Failure<'_> {
    fn error(self) -> AgentError {
        #[derive(Deserialize)]
        struct Data {
            #[serde(alias = "message")]
            details: String,
        }

        // The message is often just "Internal error", with the cause in the data.
        let data = self.data.and_then(|raw| {
            let details = serde_json::from_str(raw.get()).map(|Data { details }| details);
            details.or_else(|_| serde_json::from_str(raw.get())).ok()
        });
        let message = match data {
            Some(cause) if !self.message.contains(&cause) => format!("{}: {cause}", self.message),
            _ => self.message,
        };
        match self.code {
            AUTH_REQUIRED => AgentError::SignInNeeded { message },
            code => AgentError::Remote { code, message },
        }
    }
}
