//! Terminals for the page. Each runs a `kule` command, and outlives the window that opened it.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::sync::mpsc::{Receiver, Sender, channel};

#[derive(Default)]
pub struct Terminals(Mutex<HashMap<String, Arc<Terminal>>>);

pub struct Terminal {
    master: File,
    process: Pid,
    keys: mpsc::Sender<Vec<u8>>,
    screen: Mutex<Screen>,
}

#[derive(Default)]
struct Screen {
    /// The end of the output, for a window that opens later.
    recent: VecDeque<u8>,
    windows: Vec<Sender<Vec<u8>>>,
    has_ended: bool,
}

const RECENT: usize = 256 << 10;

impl Terminals {
    /// The one that runs these arguments, started if need be.
    pub fn open(
        &self,
        home: &Path,
        arguments: &[&str],
        size: (u16, u16),
    ) -> io::Result<Arc<Terminal>> {
        self.any_live();
        let (mut all, key) = (self.0.lock(), arguments.join(" "));
        if let Some(terminal) = all.get(&key) {
            terminal.resize(size);
            return Ok(terminal.clone());
        }
        let terminal = Terminal::start(home, arguments, size)?;
        all.insert(key, terminal.clone());
        Ok(terminal)
    }

    pub fn any_live(&self) -> bool {
        let mut all = self.0.lock();
        all.retain(|_, terminal| !terminal.screen.lock().has_ended);
        !all.is_empty()
    }
}

impl Terminal {
    fn start(home: &Path, arguments: &[&str], size: (u16, u16)) -> io::Result<Arc<Self>> {
        let (master, own) = kule_engine::host::open_terminal()?;
        let (master, side) = (File::from(master), || own.try_clone());
        set_size(&master, size);
        let mut command = crate::in_own_session();
        command
            .arg("--home")
            .arg(home)
            .args(arguments)
            .env("TERM", "xterm-256color")
            .env_remove("NO_COLOR");
        let mut child = command.stdin(side()?).stdout(side()?).stderr(side()?).spawn()?;
        drop(command);
        let ((keys, typed), mut input) = (mpsc::channel::<Vec<u8>>(), master.try_clone()?);
        thread::Builder::new()
            .spawn(move || typed.into_iter().try_for_each(|keys| input.write_all(&keys)))?;
        let terminal = Arc::new(Self {
            master,
            process: Pid::from_child(&child),
            keys,
            screen: Mutex::default(),
        });
        let own = terminal.clone();
        thread::Builder::new().spawn(move || {
            own.relay();
            child.wait()
        })?;
        Ok(terminal)
    }

    fn relay(&self) {
        let mut chunk = vec![0; 32 << 10];
        while let Ok(length @ 1..) = (&self.master).read(&mut chunk) {
            let mut screen = self.screen.lock();
            screen.recent.extend(&chunk[..length]);
            let excess = screen.recent.len().saturating_sub(RECENT);
            screen.recent.drain(..excess);
            screen.windows.retain(|window| !window.is_closed());
            let windows = screen.windows.clone();
            drop(screen);
            windows.iter().for_each(|window| drop(window.blocking_send(chunk[..length].into())));
        }
        *self.screen.lock() = Screen { has_ended: true, ..Screen::default() };
    }

    /// The recent output, and then all that follows.
    pub fn watch(&self) -> Receiver<Vec<u8>> {
        let ((window, output), mut screen) = (channel(8), self.screen.lock());
        let _ = window.try_send(screen.recent.iter().copied().collect());
        if !screen.has_ended {
            screen.windows.push(window);
        }
        output
    }

    pub fn press(&self, keys: Vec<u8>) {
        let _ = self.keys.send(keys);
    }

    pub fn resize(&self, size: (u16, u16)) {
        set_size(&self.master, size);
    }

    pub fn hang_up(&self) {
        // Until it has ended it is not waited for, so the number is still its own.
        let screen = self.screen.lock();
        let _ = (!screen.has_ended).then(|| kill_process_group(self.process, Signal::HUP));
    }
}

fn set_size(master: &File, (rows, columns): (u16, u16)) {
    let _ =
        tcsetwinsize(master, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 });
}
