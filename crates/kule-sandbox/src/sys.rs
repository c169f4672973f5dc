//! The system calls that have no safe wrapper. All of Kule's `unsafe` is in this file, and in each system's own.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use libc::c_long;

pub(crate) fn check(result: impl Into<c_long>) -> io::Result<c_long> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

/// Proof that this process has one thread. Code that holds one starts no other.
#[derive(Clone, Copy)]
pub(crate) struct SingleThreaded(());

/// The child must end in [`exit_after`].
pub(crate) enum Forked {
    Parent,
    Child,
}

impl SingleThreaded {
    pub(crate) fn check() -> io::Result<Self> {
        match crate::os::threads()? {
            1 => Ok(Self(())),
            _ => Err(io::Error::other("the keeper has started a thread too early")),
        }
    }
}

impl Forked {
    pub(crate) fn of(result: impl Into<c_long>) -> io::Result<Self> {
        Ok(if check(result)? == 0 { Self::Child } else { Self::Parent })
    }
}

/// Runs a forked child's whole life, so that it never returns into its parent's code.
pub(crate) fn exit_after(life: impl FnOnce()) -> ! {
    let failed = catch_unwind(AssertUnwindSafe(life)).is_err();
    // SAFETY: `_exit` may be called at any time.
    unsafe { libc::_exit(failed.into()) }
}

/// Has the kernel reap this process's children.
pub(crate) fn ignore_children() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
}

/// Whether this process ignores `signal`, as under `nohup`.
pub fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in the old one, for which all zeros is valid too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Has `command` start as a shell's job would: a group of its own, in the foreground of
/// `terminal`, with no signal blocked or ignored.
pub(crate) fn start_as_job(command: &mut Command, terminal: Option<BorrowedFd<'_>>) {
    let terminal = terminal.map(|terminal| terminal.as_raw_fd());
    // SAFETY: the closure makes only async-signal-safe calls, on a set that it has initialised.
    unsafe {
        command.pre_exec(move || {
            check(libc::setpgid(0, 0))?;
            if let Some(terminal) = terminal {
                libc::signal(libc::SIGTTOU, libc::SIG_IGN);
                check(libc::tcsetpgrp(terminal, libc::getpid()))?;
            }
            for signal in 1..32 {
                libc::signal(signal, libc::SIG_DFL);
            }
            let mut none = MaybeUninit::uninit();
            libc::sigemptyset(none.as_mut_ptr());
            check(libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut()))
                .map(drop)
        })
    };
}
