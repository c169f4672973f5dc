//! The test kit's own tests, which also prove Kule's ACP client against real programs.

#![allow(clippy::unwrap_used)]

mod claude_code;
mod internet;
mod model;
mod offline;
mod process;
mod scripted_agent;
