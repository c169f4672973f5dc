//! The MCP server that an agent starts in its sandbox.
//!
//! It has the agent's rights and no more, so no boundary depends on it. For what only Kule knows, it
//! sends one word through the [`hatch`].

mod database;
pub mod hatch;
mod server;
mod web;

pub use server::{SERVE, serve};

/// Cuts a text to what a model needs.
fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
