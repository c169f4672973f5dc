//! Stdout, through the user's pager once the text is longer than the terminal.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

use crate::console;

pub struct Pager {
    held: String,
    /// How many more lines fit on the terminal.
    room: usize,
    is_started: bool,
    program: Option<Child>,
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

    pub fn finish(mut self) -> io::Result<()> {
        let written = self.flush();
        self.program.as_mut().map(Child::wait).transpose()?;
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        let text = console::coloured(std::mem::take(&mut self.held));
        match self.program.as_mut().and_then(|program| program.stdin.as_mut()) {
            Some(input) => input.write_all(text.as_bytes()),
            None => io::stdout().write_all(text.as_bytes()),
        }
    }
}

fn start() -> Option<Child> {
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
    pager.env("LESS", options).stdin(Stdio::piped()).spawn().ok()
}
