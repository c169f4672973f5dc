//! Agent profiles and the ACP client.
//!
//! This crate starts no process. A [`Profile`] says what to start, the caller starts it in a
//! sandbox, and a [`Client`] talks to it over the pipes.

mod acp;
mod error;
mod installed;
mod profile;
mod update;

pub use acp::{Canceller, Client, MESSAGE_LIMIT, Session, Timeouts};
pub use error::AgentError;
pub use installed::Installed;
pub use profile::{DEFAULT_AGENT, Profile};
pub use update::{Cost, PermissionOption, PlanEntry, StopReason, ToolStatus, Update};
