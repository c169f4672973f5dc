//! Linux's system calls that have no safe wrapper.

use std::ffi::{CStr, OsStr};
use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use libc::{c_int, c_long};
use rustix::mount::MountAttrFlags;
use rustix::thread::UnshareFlags;

use crate::sys::{Forked, SingleThreaded, check};

/// Forks into new `namespaces`.
pub(super) fn fork(_: SingleThreaded, namespaces: UnshareFlags) -> io::Result<Forked> {
    let flags = c_long::from(namespaces.bits()) | c_long::from(libc::SIGCHLD);
    // SAFETY: with no new stack and no CLONE_VM this is a fork, and there is no other thread that could hold a lock.
    Forked::of(unsafe { libc::syscall(libc::SYS_clone, flags, 0, 0, 0, 0) })
}

/// Has `command` start in the cgroup whose list of processes this is.
pub(super) fn start_in_cgroup(command: &mut Command, cgroup: std::fs::File) {
    // SAFETY: the closure only writes, which is async-signal-safe.
    unsafe { command.pre_exec(move || Ok(rustix::io::write(&cgroup, b"0").map(drop)?)) };
}

/// Closes every descriptor above the standard three.
pub(super) fn close_inherited() -> io::Result<()> {
    // SAFETY: nothing in a process that has just started owns such a descriptor.
    check(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) }).map(drop)
}

/// A descriptor that is readable when a child has ended or stopped.
pub(crate) fn child_signals() -> io::Result<OwnedFd> {
    // SAFETY: the set is initialised before use, no handler is installed, and the new descriptor has no other owner.
    unsafe {
        let mut set = MaybeUninit::uninit();
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGCHLD);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        check(libc::sigprocmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut()))?;
        let fd = check(libc::signalfd(-1, set.as_ptr(), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?;
        Ok(OwnedFd::from_raw_fd(fd as c_int))
    }
}

/// Kills every other process of this PID namespace, of which the caller is the first.
pub(super) fn kill_namespace() {
    if rustix::process::getpid().is_init() {
        // SAFETY: `kill` touches no memory.
        unsafe { libc::kill(-1, libc::SIGKILL) };
    }
}

/// Adds `attributes` to a mount, and to those below it if `recursive`.
pub(super) fn restrict_mount(
    mount: impl AsFd,
    attributes: MountAttrFlags,
    recursive: bool,
) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: attributes.bits().into(),
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (fd, size) = (mount.as_fd().as_raw_fd(), mem::size_of_val(&change));
    // SAFETY: the path is a C string, and the size is that of the structure passed.
    check(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &raw const change, size)
    })
    .map(drop)
}

pub(super) fn raise_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    // SAFETY: all zeros is a valid `ifreq`, and the request reads one.
    unsafe {
        let mut request: libc::ifreq = mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        check(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request))
            .map(drop)
    }
}

/// Installs a seccomp filter on this process, and with `listen` returns the listener for its notifications.
pub(super) fn install_filter(
    program: &[libc::sock_filter],
    listen: bool,
) -> io::Result<Option<OwnedFd>> {
    const SYNC_WAKE_UP: u64 = 1;
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // Once a notification has been read, only a fatal signal interrupts the call.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let flags = if listen { flags } else { 0 };
    // SAFETY: the kernel only reads the program, which outlives the call; the new descriptor has no other owner.
    unsafe {
        let listener = check(libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &raw const program,
        ))? as c_int;
        if !listen {
            return Ok(None);
        }
        // This only saves time, and older kernels lack it.
        libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS as _, SYNC_WAKE_UP);
        Ok(Some(OwnedFd::from_raw_fd(listener)))
    }
}

pub(super) fn next_notification(listener: impl AsFd) -> io::Result<libc::seccomp_notif> {
    // SAFETY: all zeros is a valid notification, and the request fills one.
    unsafe {
        let mut notification: libc::seccomp_notif = mem::zeroed();
        check(libc::ioctl(
            listener.as_fd().as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_RECV as _,
            &raw mut notification,
        ))?;
        Ok(notification)
    }
}

/// Lets a held system call go on as it was made. Its caller may have died since.
pub(super) fn resume_call(listener: impl AsFd, id: u64) {
    let answer = libc::seccomp_notif_resp {
        id,
        val: 0,
        error: 0,
        flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
    };
    // SAFETY: the request reads one response.
    unsafe {
        libc::ioctl(
            listener.as_fd().as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_SEND as _,
            &raw const answer,
        )
    };
}

/// A path in another process's memory.
pub(super) fn read_path(pid: u32, address: u64) -> Option<PathBuf> {
    let mut buffer = [0; libc::PATH_MAX as usize];
    let read = read_memory(pid, address, &mut buffer).ok()?;
    Some(OsStr::from_bytes(CStr::from_bytes_until_nul(&buffer[..read]).ok()?.to_bytes()).into())
}

/// Reads another process's memory, up to the first page that is not mapped.
pub(super) fn read_memory(pid: u32, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: only `buffer` is written, within its length; the remote address is never used here.
    check(unsafe { libc::process_vm_readv(pid as _, &local, 1, &remote, 1, 0) } as c_long)
        .map(|read| read as usize)
}
