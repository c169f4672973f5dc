//! A live task: its sandbox, proxy, runs and questions. Nothing here touches the workspace.
//!
//! The keeper is a process of its own. The first [`Keeper`] call starts it, later ones join it,
//! and it leaves shortly after the last. It stays in the host's network and serves the proxy; its
//! child, the holder, lives in the task's namespaces.

mod client;
mod host_services;
mod judge;
mod logins;
mod opened;
mod protocol;
mod publish;
mod questions;
mod server;
mod services;
mod session;
mod wiring;

pub use client::{Editing, Keeper, LiveKeeper, Run, Starting};
pub use judge::Ruling;
pub use kule_proxy::{Key, Outcome, Record, Secret, Upstream, checks, crypto_provider};
pub use logins::SharedFile;
pub use protocol::{
    HostRule, KeeperError, Network, Notice, Port, Question, Registry, Service, Trouble,
};
pub use server::serve;

/// The argument with which this program must call [`serve`], before it does anything else.
pub const SERVE: &str = "__keeper";
