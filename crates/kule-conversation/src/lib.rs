//! The conversation with an agent in a task. It returns events; front ends print.

mod choices;
mod conversation;
mod done;
mod door;
mod event;
mod handover;
mod listener;
mod mailbox;
mod pairing;
mod process;
mod prompt;
mod questions;
mod scribe;
mod sign_in;
mod talk;
mod tools;
mod trial;

pub use conversation::{Conversation, Setup};
pub use door::{Follower, Knock};
pub use event::{Event, Numbered};
pub use handover::{claim, stop};
pub use kule_agent::{
    Cost, Part, Permission, Preference, Setting, SlashCommand, StopReason, ToolStatus, Update,
};
pub use mailbox::{Live, Mailbox, Outcome, Wish};
pub use pairing::{Pairing, pair};
pub use prompt::Prompt;
pub use questions::{answer_question, as_permission};
pub use sign_in::sign_in;
pub use tools::{Desk, serve_if_tools};
pub use trial::{Trial, try_agent};
