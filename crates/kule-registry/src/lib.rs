//! The package registries that the user's own package managers use. No registry's host is named here.
//!
//! [`Settings`] reads the user's mirrors and tokens, and restates them for a task with placeholders.
//! A [`Manager`] is asked once for a well-known package, to see which hosts it wants. Neither reads
//! anything in a workspace.

mod address;
mod manager;
mod probe;
mod settings;

pub use manager::{BUN_AND_DENO, Installed, MANAGERS, Manager};
pub use probe::Learned;
pub use settings::{NPMRC, Settings};

/// A host and a port.
pub type Host = (kule_policy::HostName, u16);
