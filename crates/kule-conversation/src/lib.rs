//! The conversation with an agent in a task. It returns events; front ends print.

mod done;
mod event;
mod process;
mod scribe;
mod sign_in;
mod trial;
mod turn;

pub use event::{Event, Numbered, Opened};
pub use kule_agent::{Choices, Permission, Remote, StopReason, ToolStatus, Update};
pub use sign_in::sign_in;
pub use trial::{Trial, try_agent};
pub use turn::{Conversation, Ending};
