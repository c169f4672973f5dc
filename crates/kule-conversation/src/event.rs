//! What a conversation is made of.

use kule_agent::{Permission, StopReason, Update};
use kule_engine::Verification;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// Its strings may come from the agent: escape them before showing them.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Prompt {
        agent: String,
        text: String,
    },
    /// The agent is ready. `session` is its own name for the conversation.
    Opened {
        agent: String,
        session: String,
    },
    /// The agent could not load the task's earlier session, and does not know what was said.
    Forgotten,
    /// These paths really changed, and the copy was saved.
    Step {
        step: u32,
        /// The id of the tool call that did it, if one did.
        call: Option<String>,
        paths: Vec<String>,
        git: bool,
    },
    /// One of the project's checks starts.
    Checking {
        name: String,
    },
    Checked(Verification),
    /// Kule's own message to the agent.
    FollowUp {
        text: String,
    },
    /// Kule's own message to the user.
    Notice {
        text: String,
    },
    /// A queued prompt that was dropped, since the one before it failed or the conversation ended.
    Unsent {
        text: String,
    },
    Ended {
        reason: StopReason,
    },
    Failed {
        message: String,
        details: Vec<String>,
        hint: String,
    },
    #[serde(untagged)]
    Agent(Update),
}

impl Event {
    /// The request for permission that it ends the wait for.
    pub fn settles(&self) -> Option<u64> {
        match self {
            Self::Agent(
                Update::PermissionAnswered { request, .. }
                | Update::PermissionCancelled(Permission { request, .. }),
            ) => Some(*request),
            _ => None,
        }
    }
}

/// An event with its place in the task's conversation.
#[derive(Clone, Debug, Serialize)]
pub struct Numbered {
    pub number: u32,
    #[serde(flatten)]
    pub event: Event,
}
