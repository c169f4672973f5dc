//! The executor for macOS: the command gets a Seatbelt profile, and its init stays outside.

mod cell;
mod host;
mod processes;
mod room;
#[allow(unsafe_code)]
mod sys;
mod system;

pub(crate) use cell::{Cell, child_signals};
pub use host::*;
pub(crate) use processes::Processes;
pub use room::Cgroup;
pub(crate) use room::{Room, fork_init};
pub(crate) use sys::fork as fork_holder;
pub(crate) use system::{GUARDED, SHOWN, own_mounts, sockets_to_hide};

pub(crate) const HAS_NAMESPACES: bool = false;
