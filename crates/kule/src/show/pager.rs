//! Stdout, through the user's pager once the text is longer than the terminal.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

use kule_engine::{Error, Result};
use signal_hook::consts::{SIGINT, SIGQUIT};

use crate::console;
use crate::relay::signals::{self, Catching};

pub struct Pager {
    held: String,
    /// How many more lines fit on the terminal.
    room: usize,
    is_started: bool,
    program: Option<(Child, Catching)>,
}

impl Pager {
    pub fn new() -> Self {
        let rows = rustix::termios::tcgetwinsize(io::stdout())
            .ok()
            .map(|size| usize::from(size.ws_row))
            .filter(|&rows| rows > 0);
        Self {
            held: String::new(),
            room: rows.unwrap_or(0).saturating_sub(1),
            is_started: rows.is_none(),
            program: None,
        }
    }

    /// Fails with a broken pipe once the user has left the pager.
    pub fn write(&mut self, text: &str) -> io::Result<()> {
        self.held.push_str(text);
        self.room = self.room.saturating_sub(text.matches('\n').count());
        if !self.is_started && self.room == 0 {
            (self.is_started, self.program) = (true, start());
        }
        if self.is_started { self.flush() } else { Ok(()) }
    }

    /// Fails if the pager could not start, since nothing was shown then.
    pub fn finish(mut self) -> Result<()> {
        let written = self.flush();
        let ended = self.program.as_mut().map(|(program, _)| program.wait()).transpose()?;
        if matches!(ended.and_then(|status| status.code()), Some(126 | 127)) {
            let hint = "set KULE_PAGER to one that is installed, or to nothing for no pager";
            return Err(Error::new("cannot run your pager", hint));
        }
        Ok(console::unless_unread(written)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        let text = console::coloured(std::mem::take(&mut self.held));
        match self.program.as_mut().and_then(|(program, _)| program.stdin.as_mut()) {
            Some(input) => input.write_all(text.as_bytes()),
            None => io::stdout().write_all(text.as_bytes()),
        }
    }
}

fn start() -> Option<(Child, Catching)> {
    let mut pager = match ["KULE_PAGER", "PAGER"].iter().find_map(std::env::var_os) {
        Some(line) if line.is_empty() => return None,
        Some(line) => {
            let mut shell = Command::new("sh");
            shell.arg("-c").arg(line);
            shell
        }
        None => Command::new("less"),
    };
    // `R` lets the colours through.
    let mut options = std::env::var_os("LESS").unwrap_or_else(|| "FX".into());
    options.push(" -R");
    // Ctrl-C is the pager's, and the shell must not get the terminal back before it has ended.
    let catching = signals::catch(&[SIGINT, SIGQUIT], drop).ok()?;
    Some((pager.env("LESS", options).stdin(Stdio::piped()).spawn().ok()?, catching))
}
