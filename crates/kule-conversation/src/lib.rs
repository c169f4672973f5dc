//! The conversation with an agent in a task. It returns events; front ends print.

mod event;
mod stderr;
mod turn;

pub use event::{Event, Numbered};
pub use kule_agent::{Canceller, StopReason, ToolStatus, Update};
pub use turn::{Conversation, Ending};
