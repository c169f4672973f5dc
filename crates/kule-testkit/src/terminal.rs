//! A person at a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::termios::{self, Winsize};

use crate::{World, until};

const ERASE_LINE: &str = "\r\x1b[2K";

pub struct Terminal {
    master: File,
    shell: Child,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the output has been expected.
    seen: usize,
}

impl Terminal {
    /// Runs a script on a new terminal of 24 rows and 80 columns.
    pub fn open(world: &World, script: &str) -> Terminal {
        let (master, own) = kule_sandbox::host::open_terminal().unwrap();
        let (master, side) = (File::from(master), || own.try_clone().unwrap());
        termios::tcsetwinsize(&master, size(24, 80)).unwrap();
        // The tests may have been started in the background, where Ctrl-C is ignored.
        let starter = ["env", "--default-signal", "setsid", "--ctty", "--wait"];
        let mut shell = world.command_through(&starter, script);
        let shell =
            shell.env("TERM", "xterm").stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        let (screen, mut output) = (Arc::<Mutex<Vec<u8>>>::default(), master.try_clone().unwrap());
        let filled = screen.clone();
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                filled.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Terminal { master, shell, screen, seen: 0 }
    }

    /// Waits for `text`, and returns the new output up to its end, less the lines that were erased.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let mut found = None;
        until(&format!("the terminal shows {text:?}"), || {
            let screen = self.screen.lock().unwrap();
            found = screen[self.seen..]
                .windows(text.len())
                .position(|window| window == text.as_bytes());
            found.is_some()
        });
        let (start, end) = (self.seen, self.seen + found.unwrap() + text.len());
        self.seen = end;
        let output = String::from_utf8_lossy(&self.screen.lock().unwrap()[start..end]).into_owned();
        // A progress bar comes and goes wherever work happens to take over a second.
        let lines = output.split("\r\n").filter_map(|line| line.rsplit(ERASE_LINE).next());
        Vec::from_iter(lines).join("\n")
    }

    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        termios::tcsetwinsize(&self.master, size(rows, columns)).unwrap();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "the terminal shows:\n{}",
                String::from_utf8_lossy(
                    &self.screen.lock().unwrap_or_else(|held| held.into_inner())
                )
            );
        }
        let _ = self.shell.kill().and_then(|()| self.shell.wait());
    }
}

fn size(rows: u16, columns: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}
