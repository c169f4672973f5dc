//! Linux's side of [`crate::host`].

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::DumpableBehavior;
use rustix::pty::OpenptFlags;

pub use super::processes::has_own_pid_max;

pub(crate) const MOST_OPEN_FILES: Option<u64> = None;

/// A way to start this very program, even if an upgrade has replaced it.
pub fn own_program() -> PathBuf {
    "/proc/self/exe".into()
}

/// Differs after each start of the machine.
pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}

/// Binds or connects to a socket. Its path may have 108 bytes, and the folder's own can be longer.
pub fn at_socket<T>(
    folder: &Path,
    name: &str,
    act: impl FnOnce(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    let opened = File::open(folder)?;
    act(format!("/proc/self/fd/{}/{name}", opened.as_raw_fd()).into())
}

/// Closes every descriptor above the standard three, and takes Kule's name. Call it first thing in a new process.
pub fn start_afresh() -> io::Result<()> {
    super::sys::close_inherited()?;
    Ok(rustix::thread::set_name(c"kule")?)
}

pub fn forbid_core_dumps() -> io::Result<()> {
    Ok(rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

pub(crate) fn terminal_of(master: &OwnedFd) -> io::Result<OwnedFd> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    Ok(rustix::pty::ioctl_tiocgptpeer(master, flags)?)
}

pub(crate) fn threads() -> io::Result<u64> {
    // A folder has two links of its own, and this one has one more for each thread.
    Ok(fs::metadata("/proc/self/task")?.nlink().saturating_sub(2))
}
