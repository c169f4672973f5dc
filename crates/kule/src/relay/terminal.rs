//! Joining the user's terminal to the run's own, so that a command can use a terminal and not type into the user's.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios};

use super::pipes::pump;

/// Whoever holds this may write to the user's terminal, and read from it.
static SCREEN: Mutex<()> = Mutex::new(());
static KEYBOARD: Mutex<()> = Mutex::new(());

pub struct Terminal {
    users: File,
    master: File,
    /// Every key goes to the command. In a pipeline the terminal is shared, and stays in line mode.
    is_raw: bool,
    was_typed_to: Arc<AtomicBool>,
    writes: Arc<AtomicU64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The user's modes, while the terminal is raw.
    modes: Option<Termios>,
    /// Kule is asking the user something.
    is_lent: bool,
    output: Option<JoinHandle<io::Result<()>>>,
    /// Closing it stops the reading of keys.
    keys: Option<PipeWriter>,
}

impl Terminal {
    pub fn attach(master: OwnedFd) -> io::Result<Self> {
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let users = [stdout.as_fd(), stderr.as_fd(), stdin.as_fd()]
            .into_iter()
            .find(IsTerminal::is_terminal)
            .ok_or(io::ErrorKind::NotFound)?;
        let is_raw = stdin.is_terminal() && stdout.is_terminal();
        let terminal = Self {
            users: users.try_clone_to_owned()?.into(),
            master: master.into(),
            is_raw,
            was_typed_to: Arc::default(),
            writes: Arc::default(),
            state: Mutex::default(),
        };

        // In the background, the terminal has the modes of the shell's line editor.
        let mut modes =
            termios::tcgetattr(if is_foreground(users) { users } else { terminal.master.as_fd() })?;
        if !is_raw {
            modes.output_modes -= OutputModes::OPOST;
            modes.local_modes -= LocalModes::ECHO;
        }
        termios::tcsetattr(&terminal.master, OptionalActions::Now, &modes)?;
        let writes = terminal.writes.clone();
        let (mut from, mut to) = (terminal.master.try_clone()?, terminal.users.try_clone()?);
        terminal.state().output = Some(thread::Builder::new().spawn(move || {
            pump(&mut from, &mut to, || {
                writes.fetch_add(1, Relaxed);
                Some(SCREEN.lock())
            })
        })?);
        terminal.take_over();
        if stdin.is_terminal() {
            let ((stopped, stop), master) = (io::pipe()?, terminal.master.try_clone()?);
            terminal.state().keys = Some(stop);
            let was_typed_to = terminal.was_typed_to.clone();
            thread::Builder::new().spawn(move || {
                relay_keys(
                    master,
                    &stopped,
                    &was_typed_to,
                    modes.special_codes[SpecialCodeIndex::VEOF],
                )
            })?;
        }
        Ok(terminal)
    }

    pub fn is_raw(&self) -> bool {
        self.is_raw
    }

    pub fn was_typed_to(&self) -> bool {
        self.is_raw && self.was_typed_to.load(Relaxed)
    }

    /// How often the command has written to the screen.
    pub fn writes(&self) -> u64 {
        self.writes.load(Relaxed)
    }

    /// Undoes what a full-screen program that was killed could not: its screen, hidden cursor, mouse and paste modes.
    pub fn reset(&self) {
        if termios::tcgetattr(&self.master)
            .is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
        {
            self.signal("\x1b[?1049l\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[0m");
        }
    }

    /// Passes the size on, and makes the user's terminal raw if it is Kule's turn to have it.
    pub fn take_over(&self) {
        let _ = termios::tcgetwinsize(&self.users)
            .and_then(|size| termios::tcsetwinsize(&self.master, size));
        let mut state = self.state();
        if self.is_raw
            && state.output.is_some()
            && !state.is_lent
            && state.modes.is_none()
            && is_foreground(&self.users)
            && let Ok(mut modes) = termios::tcgetattr(&self.users)
        {
            state.modes = Some(modes.clone());
            modes.make_raw();
            let _ = termios::tcsetattr(&self.users, OptionalActions::Drain, &modes);
        }
    }

    pub fn give_back(&self) {
        if let Some(modes) = self.state().modes.take() {
            let _ = termios::tcsetattr(&self.users, OptionalActions::Drain, &modes);
        }
    }

    /// Lends `ask` the terminal, in line mode and with the command's output held back. `None` if the
    /// command has taken the whole screen, or the terminal is another job's.
    pub fn interject<T>(&self, ask: impl FnOnce() -> T) -> Option<T> {
        let is_in_line_mode = termios::tcgetattr(&self.master)
            .is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON));
        if !is_in_line_mode || !is_foreground(&self.users) {
            return None;
        }
        let _turns = (SCREEN.lock(), KEYBOARD.lock());
        self.state().is_lent = true;
        self.give_back();
        let answer = ask();
        self.state().is_lent = false;
        self.take_over();
        Some(answer)
    }

    /// Sends the terminal a sequence that draws nothing.
    pub fn signal(&self, sequence: &str) {
        let _turn = SCREEN.lock();
        let _ = (&self.users).write_all(sequence.as_bytes());
    }

    /// Waits for the last output. Call it when the run has ended.
    pub fn finish(&self) {
        self.state().keys = None;
        let output = self.state().output.take();
        let _ = output.map(JoinHandle::join);
        self.give_back();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

/// A terminal that is not this session's has no jobs to take turns.
fn is_foreground(terminal: impl AsFd) -> bool {
    termios::tcgetpgrp(terminal).map_or(true, |group| group == rustix::process::getpgrp())
}

fn relay_keys(
    mut master: File,
    stopped: &PipeReader,
    was_typed_to: &AtomicBool,
    end_of_file: u8,
) -> io::Result<()> {
    let (stdin, mut keys) = (io::stdin(), [0; 4096]);
    loop {
        let mut polled = [PollFd::new(stopped, PollFlags::IN), PollFd::new(&stdin, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut polled, None))?;
        if !polled[0].revents().is_empty() || polled[1].revents().contains(PollFlags::HUP) {
            return Ok(());
        } else if !is_foreground(&stdin) {
            // Reading would suspend Kule, and the keys are meant for another job.
            thread::sleep(Duration::from_millis(100));
            continue;
        }
        let turn = KEYBOARD.lock();
        // A question may have taken the keys meanwhile.
        if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Default::default())) != Ok(1) {
            continue;
        }
        let read = rustix::io::read(&stdin, &mut keys);
        drop(turn);
        match read {
            Ok(0) => master.write_all(&[end_of_file])?,
            Ok(length) => {
                // To interrupt or suspend a build is not to use it.
                was_typed_to.fetch_or(
                    keys[..length].iter().any(|key| !b"\x03\x1a\x1c".contains(key)),
                    Relaxed,
                );
                master.write_all(&keys[..length])?
            }
            Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
}
