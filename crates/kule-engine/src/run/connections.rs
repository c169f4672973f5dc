//! Logging a run's connections, and summing them up.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::{self, Sender};

use kule_keeper::{Notice, Outcome, Run};
use serde::Serialize;

use crate::store::{Durability, Store};
use crate::{Connection, Engine, Happening, Result, Task};

/// The connections to one host that ended one way.
#[derive(Clone, Debug, Serialize)]
pub struct Tally {
    #[serde(flatten)]
    pub sum: Connection,
    pub count: usize,
}

impl Engine {
    /// All of a task's connections.
    pub fn connections(&self, task: &Task) -> Result<Vec<Tally>> {
        let connection = |(_, happening)| {
            if let Happening::Connection(connection) = happening { Some(connection) } else { None }
        };
        Ok(tally(self.timeline(task)?.into_iter().filter_map(connection)))
    }
}

/// Follows a run to the end of its network. `listener` hears of all but connections.
pub(super) fn follow(
    run: &Run,
    database: &Path,
    task: &str,
    listener: Option<Sender<Notice>>,
) -> Vec<Tally> {
    std::thread::scope(|scope| {
        // Most runs make no connection.
        let log = std::cell::LazyCell::new(|| {
            let (sender, connections) = mpsc::channel();
            let _ = std::thread::Builder::new()
                .spawn_scoped(scope, move || write(&connections, database, task));
            sender
        });
        let hear = |notice| match notice {
            Notice::Connection(connection) => {
                let _ = log.send(connection.clone());
                Some(connection)
            }
            notice => listener.as_ref().and_then(|listener| listener.send(notice).ok()).and(None),
        };
        tally(std::iter::from_fn(|| run.notice()).filter_map(hear))
    })
}

/// An install makes thousands in a second, and each transaction costs more than a connection.
fn write(connections: &mpsc::Receiver<Connection>, database: &Path, task: &str) -> Result<()> {
    const GATHERING: std::time::Duration = std::time::Duration::from_millis(5);
    let store = Store::open(database)?;
    while let Ok(first) = connections.recv() {
        let mut batch = vec![first];
        batch.extend(connections.try_iter());
        let is_busy = batch.len() > 1;
        let _ = store.transaction(Durability::Relaxed, || {
            batch
                .into_iter()
                .try_for_each(|connection| store.note(task, &Happening::Connection(connection)))
        });
        if is_busy {
            std::thread::sleep(GATHERING);
        }
    }
    Ok(())
}

fn tally(connections: impl Iterator<Item = Connection>) -> Vec<Tally> {
    let mut tallies: BTreeMap<_, Tally> = BTreeMap::new();
    for connection in connections {
        let key = (
            connection.outcome == Outcome::Passed,
            connection.host.clone(),
            connection.port,
            connection.outcome.as_str(),
            connection.rule.clone(),
        );
        let Tally { sum, count } = tallies.entry(key).or_insert_with(|| Tally {
            sum: Connection { sent: 0, received: 0, ..connection.clone() },
            count: 0,
        });
        (sum.sent, sum.received, *count) =
            (sum.sent + connection.sent, sum.received + connection.received, *count + 1);
    }
    tallies.into_values().collect()
}
