//! Starting a process that outlives the command that starts it.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kule_engine::host::{is_ignored, own_program};
use rustix::process::{ioctl_tiocsctty, setsid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

const STARTER: &str = "__session";

/// Kule itself, out of reach of the caller's terminal. If its stdin is a terminal, that becomes its own.
pub fn in_own_session() -> Command {
    in_own_session_as(&own_program())
}

pub fn in_own_session_as(program: &Path) -> Command {
    let mut command = Command::new(own_program());
    command.arg(STARTER).arg(program);
    command
}

/// If this process is to start another in a session of its own, becomes that one, or returns why not.
pub fn serve_if_starter() -> Option<io::Error> {
    let mut words = std::env::args_os().skip(1);
    words.next().filter(|word| word == STARTER)?;
    let program = words.next()?;
    let _ = setsid().and_then(|_| {
        if io::stdin().is_terminal() { ioctl_tiocsctty(io::stdin()) } else { Ok(()) }
    });
    // What its caller ignored, as under `nohup`, must be able to end it. `exec` resets only a signal that is caught.
    for signal in
        [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| is_ignored(signal))
    {
        let _ = signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)));
    }
    let name = if program == own_program() { "kule".into() } else { program.clone() };
    Some(Command::new(program).arg0(name).args(words).exec())
}
