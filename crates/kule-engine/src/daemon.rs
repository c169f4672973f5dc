//! How other processes find a home's daemon, and know that its app is open.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use kule_tree::{Lock, random_hex};
use serde::{Deserialize, Serialize};

use crate::home::replace_file;
use crate::{Engine, Result};

/// No task can read this, since none sees Kule's home.
#[derive(Clone, Serialize, Deserialize)]
pub struct DaemonAddress {
    pub process: u32,
    pub port: u16,
    pub token: String,
}

/// The right to be a home's daemon.
pub struct Seat {
    _lock: Lock,
    pub address: DaemonAddress,
}

/// While one is held, the app is there to ask in.
pub struct Watching {
    _lock: Lock,
}

const ADDRESS: &str = "daemon.json";
const TICKET: &str = "daemon.ticket";
const TICKET_LIFE: Duration = Duration::from_secs(120);

impl Engine {
    /// `None` if there is a daemon already.
    pub fn take_seat(&mut self, port: u16) -> Result<Option<Seat>> {
        self.settle()?;
        let _alone = Lock::exclusive(&self.lock_path("finding-daemon"))?;
        if is_held(&self.seat_path()) {
            return Ok(None);
        }
        let (lock, token) = (Lock::exclusive(&self.seat_path())?, random_hex(32)?);
        // Keepers read the port here, and keep it from their tasks.
        lock.file().set_len(0).and_then(|()| write!(lock.file(), "{port}"))?;
        let address = DaemonAddress { process: std::process::id(), port, token };
        replace_file(
            &self.home.root.join(ADDRESS),
            &serde_json::to_vec(&address).map_err(io::Error::from)?,
        )?;
        Ok(Some(Seat { _lock: lock, address }))
    }

    pub fn daemon(&mut self) -> Result<Option<DaemonAddress>> {
        self.settle()?;
        let _alone = Lock::exclusive(&self.lock_path("finding-daemon"))?;
        let read = || {
            Ok(serde_json::from_slice(&fs::read(self.home.root.join(ADDRESS))?)
                .map_err(io::Error::from)?)
        };
        is_held(&self.seat_path()).then(read).transpose()
    }

    /// A word that gets the token once, and soon. Other users can read a browser's command line.
    pub fn issue_ticket(&self) -> Result<String> {
        let ticket = random_hex(32)?;
        replace_file(&self.home.root.join(TICKET), ticket.as_bytes())?;
        Ok(ticket)
    }

    /// Uses the ticket up if `is_it` says so.
    pub fn redeem_ticket(&self, is_it: impl Fn(&str) -> bool) -> bool {
        let path = self.home.root.join(TICKET);
        let age = path
            .metadata()
            .and_then(|found| found.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        age.is_some_and(|age| age < TICKET_LIFE)
            && fs::read_to_string(&path).is_ok_and(|ticket| is_it(&ticket))
            && fs::remove_file(path).is_ok()
    }

    pub fn watch(&self) -> Result<Watching> {
        Ok(Watching { _lock: Lock::exclusive(&self.lock_path("watched"))? })
    }

    /// A way to ask, at any time, whether the app is open.
    pub fn watched(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let path = self.lock_path("watched");
        move || is_held(&path)
    }

    /// The app's own choices, such as its theme. A browser would forget them with the port.
    pub fn app_preferences(&self) -> Result<Option<String>> {
        self.store.fact("app preferences")
    }

    pub fn set_app_preferences(&self, json: &str) -> Result<()> {
        self.store.set_fact("app preferences", json)
    }

    pub fn home_path(&self) -> PathBuf {
        self.home.root.to_path_buf()
    }

    pub(crate) fn seat_path(&self) -> PathBuf {
        self.lock_path("daemon")
    }

    fn lock_path(&self, name: &str) -> PathBuf {
        self.home.root.join("locks").join(name).to_path_buf()
    }
}

/// Whether someone has the exclusive lock. Those who ask do not get in each other's way.
pub(crate) fn is_held(path: &std::path::Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}
