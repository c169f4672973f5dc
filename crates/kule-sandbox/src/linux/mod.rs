//! The executor for Linux.

mod confine;
mod filter;
mod holder;
mod init;
mod namespaces;
mod overlay;
mod pause;
mod processes;
mod readiness;
mod rebuild;
mod renames;
mod supervisor;
#[allow(unsafe_code)]
mod sys;
mod trace;
mod view;
mod watch;

pub use holder::{Holder, Socket};
pub use sys::close_inherited;
pub use watch::has_own_pid_max;
