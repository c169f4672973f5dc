//! The executor for Linux: namespaces, with Landlock and seccomp behind them.

mod cell;
mod cgroup;
mod confine;
mod filter;
mod host;
mod namespaces;
mod overlay;
mod processes;
mod rebuild;
mod renames;
mod room;
#[allow(unsafe_code)]
mod sys;
mod system;
mod trace;
mod view;

pub(crate) use cell::Cell;
pub use cgroup::Cgroup;
pub use host::*;
pub(crate) use processes::Processes;
pub(crate) use room::{Room, fork_holder, fork_init};
pub(crate) use sys::child_signals;
pub(crate) use system::{GUARDED, SHOWN, own_mounts, sockets_to_hide};

pub(crate) const HAS_NAMESPACES: bool = true;
