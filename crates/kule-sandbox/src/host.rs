//! What Kule's own processes need of the machine, where each system has its own way.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::os;
#[cfg(target_os = "linux")]
pub use crate::os::has_own_pid_max;
pub use crate::os::{at_socket, boot_id, forbid_core_dumps, own_program, start_afresh};
#[cfg(target_os = "macos")]
pub use crate::os::{can_look_up, can_read_arguments};
pub use crate::sys::is_ignored;

/// A new terminal: its master side, and the side for a command.
pub fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let master = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
    rustix::pty::grantpt(&master)?;
    rustix::pty::unlockpt(&master)?;
    os::terminal_of(&master).map(|terminal| (master, terminal))
}

/// Lets this process open `most` files, or else as many as it may. Returns the limit that it had.
pub fn allow_open_files(most: Option<u64>) -> io::Result<Option<u64>> {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = [most, limit.maximum, os::MOST_OPEN_FILES].into_iter().flatten().min();
    let before = std::mem::replace(&mut limit.current, wanted);
    Ok(setrlimit(Resource::Nofile, limit).map(|()| before)?)
}
