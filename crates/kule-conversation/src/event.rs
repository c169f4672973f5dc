//! What a conversation is made of.

use kule_agent::{StopReason, Update};
use serde::Serialize;

/// Its strings may come from the agent: escape them before showing them.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Prompt {
        agent: String,
        text: String,
    },
    /// A tool call really changed these paths, and the copy was saved.
    Step {
        step: u32,
        paths: Vec<String>,
        git: bool,
    },
    Ended {
        reason: StopReason,
    },
    Failed {
        message: String,
    },
    #[serde(untagged)]
    Agent(Update),
}

/// An event with its place in the task's conversation.
#[derive(Clone, Debug, Serialize)]
pub struct Numbered {
    pub number: u32,
    #[serde(flatten)]
    pub event: Event,
}
