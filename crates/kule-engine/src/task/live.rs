//! Reaching what is at work in a task, from another process.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use kule_keeper::{Keeper, LiveKeeper, Port};
use kule_sandbox::host::at_socket;
use kule_tree::Lock;
use serde::{Deserialize, Serialize};

use crate::daemon::is_held;
use crate::{Engine, Result, Task};

/// How a detached run ended.
#[derive(Serialize, Deserialize)]
pub struct Farewell {
    pub code: u8,
    /// Kule's own last words, with their colours.
    pub text: String,
}

/// Held by a detached run for as long as it lasts.
pub struct Detached(Lock);

const DOOR: &str = "conversation.sock";
const DETACHED: &str = "detached";

impl Engine {
    /// Only the owner of the task's transcript may call this.
    pub fn open_door(&self, task: &Task) -> Result<UnixListener> {
        let folder = self.home.task(&task.id);
        let _ = fs::remove_file(folder.join(DOOR));
        Ok(at_socket(&folder, DOOR, UnixListener::bind)?)
    }

    /// `None` if no process holds the task's conversation.
    pub fn knock(&self, task: &Task) -> Option<UnixStream> {
        at_socket(&self.home.task(&task.id), DOOR, UnixStream::connect).ok()
    }

    /// Ends all that runs in a task. Its changes stay.
    pub fn end_runs(&self, task: &Task) -> Result<()> {
        let _held = self.hold(task)?;
        Ok(Keeper::stop(&self.home.task(&task.id))?)
    }

    pub fn published(&self, task: &Task) -> Vec<Port> {
        self.live_keeper(task).map(LiveKeeper::published).unwrap_or_default()
    }

    /// To ask a keeper is to keep it, so one with no run is left alone.
    pub(crate) fn live_keeper(&self, task: &Task) -> Option<LiveKeeper> {
        let folder = self.home.task(&task.id);
        let is_serving = || matches!(Lock::try_exclusive(&folder.join("serving")), Ok(None));
        (self.is_running(task) || is_serving()).then(|| LiveKeeper::of(&folder))?
    }

    pub fn detach(&self, task: &Task) -> Result<Detached> {
        let lock = Lock::exclusive(&self.home.task(&task.id).join(DETACHED))?;
        lock.file().set_len(0)?;
        Ok(Detached(lock))
    }

    pub fn bid_farewell(
        &self,
        task: &Task,
        Detached(lock): Detached,
        farewell: &Farewell,
    ) -> Result<()> {
        let json =
            serde_json::to_vec(&(self.last_event(task)?, farewell)).map_err(io::Error::from)?;
        Ok(lock.file().write_all(&json)?)
    }

    pub fn is_detached(&self, task: &Task) -> bool {
        is_held(&self.home.task(&task.id).join(DETACHED))
    }

    /// If the task's last turn was a detached run's, and that ended by itself.
    pub fn farewell(&self, task: &Task) -> Result<Option<Farewell>> {
        let json = fs::read(self.home.task(&task.id).join(DETACHED)).unwrap_or_default();
        let last = self.last_event(task)?;
        Ok(serde_json::from_slice(&json)
            .ok()
            .and_then(|(until, farewell): (u32, _)| (until == last).then_some(farewell)))
    }

    /// Differs after another process, or another engine, has written to the store.
    pub fn store_version(&self) -> Result<i64> {
        self.store.data_version()
    }

    /// For each task's id, a number that grows with its timeline.
    pub fn revisions(&self) -> Result<HashMap<String, i64>> {
        Ok(self.store.revisions()?.into_iter().collect())
    }
}
