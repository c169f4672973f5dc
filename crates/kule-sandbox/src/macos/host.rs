//! macOS's side of [`crate::host`].

use std::ffi::CStr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::sys;
pub use super::sys::can_read_arguments;

/// The kernel refuses a higher limit, though it reports none.
pub(crate) const MOST_OPEN_FILES: Option<u64> = Some(10240);
const MAX_SOCKET_PATH: usize = 103;

/// A way to start this program.
pub fn own_program() -> PathBuf {
    env::current_exe().unwrap_or_default()
}

/// Differs after each start of the machine.
pub fn boot_id() -> String {
    sys::setting(c"kern.bootsessionuuid").unwrap_or_default()
}

/// Binds or connects to a socket.
pub fn at_socket<T>(
    folder: &Path,
    name: &str,
    act: impl FnOnce(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    let path = folder.join(name);
    if path.as_os_str().len() > MAX_SOCKET_PATH {
        return Err(io::Error::other(format!(
            "{} is over macOS's limit of {MAX_SOCKET_PATH} bytes for a socket, so KULE_HOME needs a shorter path",
            path.display()
        )));
    }
    act(path)
}

/// Closes every descriptor above the standard three. Call it first thing in a new process.
pub fn start_afresh() -> io::Result<()> {
    sys::close_inherited()
}

pub fn forbid_core_dumps() -> io::Result<()> {
    Ok(setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?)
}

/// Whether this process may ask for one of the system's services. If that cannot be told, it may.
pub fn can_look_up(service: &CStr) -> bool {
    sys::may_look_up(std::process::id() as i32, service) != Some(false)
}

pub(crate) fn terminal_of(master: &OwnedFd) -> io::Result<OwnedFd> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(rustix::pty::ptsname(master, Vec::new())?, flags, Mode::empty())?)
}

pub(crate) fn threads() -> io::Result<u64> {
    let own = sys::process_info(std::process::id() as i32).ok_or_else(io::Error::last_os_error)?;
    Ok(own.ptinfo.pti_threadnum as u64)
}
