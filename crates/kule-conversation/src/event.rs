//! What a conversation is made of.

use kule_agent::{StopReason, Update};
use kule_engine::{Engine, Result, Task, Verification};
use serde::{Deserialize, Serialize};

/// Its strings may come from the agent: escape them before showing them.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Prompt {
        agent: String,
        text: String,
    },
    Opened(Opened),
    /// The agent could not load the task's earlier session, and does not know what was said.
    Forgotten,
    /// A tool call really changed these paths, and the copy was saved.
    Step {
        step: u32,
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
    Ended {
        reason: StopReason,
    },
    Failed {
        message: String,
    },
    #[serde(untagged)]
    Agent(Update),
}

/// The agent's own name for the conversation, by which it can load that again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opened {
    pub agent: String,
    pub session: String,
}

impl Opened {
    /// That of a task's conversation, if it has one.
    pub fn of(engine: &Engine, task: &Task) -> Result<Option<Self>> {
        engine.last_event(task, "opened")
    }
}

/// An event with its place in the task's conversation.
#[derive(Clone, Debug, Serialize)]
pub struct Numbered {
    pub number: u32,
    #[serde(flatten)]
    pub event: Event,
}
