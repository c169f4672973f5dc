//! Fixtures, a scripted agent and a scripted model server. For tests only.

#![allow(clippy::print_stderr, clippy::print_stdout, clippy::unwrap_used)]

mod internet;
mod model;
mod offline;
mod programs;
mod scripted_agent;
mod terminal;
mod world;

pub use internet::{Handler, Internet, Request, Response};
pub use model::{Model, Reply};
pub use offline::offline;
pub use programs::{install_scripted_agent, real_agents, rust_toolchain, scripted_agent};
pub use scripted_agent::{Act, script, scripted_agent_main};

pub use terminal::Terminal;
pub use world::{Outcome, World, is_root, until};

/// An API key that opens no account.
pub const MADE_UP_KEY: &str = "made-up-key-for-the-scripted-model";
