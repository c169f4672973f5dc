//! A run's init: it sets up the sandbox, starts the command, and stays until all that it started has ended.

mod init;
mod pause;
mod process;
mod readiness;
mod supervisor;
mod watch;

pub(crate) use init::Init;
pub(crate) use process::{Process, State};
#[cfg(target_os = "linux")]
pub(crate) use supervisor::wait;
