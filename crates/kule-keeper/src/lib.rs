//! A live task: its sandbox, proxy and runs. Nothing here touches the workspace.
//!
//! The keeper is a process of its own. The first [`Keeper`] call starts it, later ones join it,
//! and it leaves shortly after the last. It stays in the host's network and serves the proxy; its
//! child, the holder, lives in the task's namespaces.

mod client;
mod judge;
mod protocol;
mod server;
mod session;

pub use client::{Editing, Keeper, Run};
pub use kule_proxy::{Key, Outcome, Record, Secret, Upstream};
pub use protocol::{Allowed, KeeperError, Network};
pub use server::serve;

/// The argument with which this program must call [`serve`], before it does anything else.
pub const SERVE: &str = "__keeper";
