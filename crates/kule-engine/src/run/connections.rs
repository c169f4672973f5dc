//! Logging a run's connections, and summing them up.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::Sender;

use kule_keeper::{Notice, Outcome, Run};
use serde::{Deserialize, Serialize};

use crate::store::{Durability, Store};
use crate::{Connection, Engine, Happening, Result, Task};

/// The connections to one host that ended one way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    #[serde(flatten)]
    pub sum: Connection,
    pub count: usize,
}

impl Engine {
    /// All of a task's connections.
    pub fn connections(&self, task: &Task) -> Result<Vec<Tally>> {
        let mut tallies = self.store.tallies(&task.id)?;
        tallies.sort_by_cached_key(Tally::kind);
        Ok(tallies)
    }
}

impl Tally {
    /// What its connections have in common. Those that did not pass sort first.
    pub(crate) fn kind(&self) -> impl Ord + Serialize + use<> {
        let Connection { host, port, outcome, rule, .. } = &self.sum;
        (*outcome == Outcome::Passed, host.clone(), *port, outcome.as_str(), rule.clone())
    }

    /// The sum with what is known of this kind, which keeps the earlier details.
    pub(crate) fn added_to(self, known: Option<Self>) -> Self {
        let Some(mut known) = known else { return self };
        known.sum.sent += self.sum.sent;
        known.sum.received += self.sum.received;
        known.count += self.count;
        known
    }
}

/// Follows a run to the end of its network. `listener` hears of all but connections.
pub(super) fn follow(
    run: &Run,
    database: &Path,
    task: &str,
    listener: Option<Sender<Notice>>,
) -> Vec<Tally> {
    // Most runs make no connection.
    let store = std::cell::LazyCell::new(|| Store::open(database));
    let hear = |notices: Vec<Notice>| {
        let mut connections = Vec::new();
        for notice in notices {
            match (notice, &listener) {
                (Notice::Connection(connection), _) => connections.push(connection),
                (notice, Some(listener)) => drop(listener.send(notice)),
                (_, None) => {}
            }
        }
        let tallies = tally(connections.iter().cloned().map(|sum| Tally { sum, count: 1 }));
        if !tallies.is_empty()
            && let Ok(store) = &*store
        {
            let _ = store.transaction(Durability::Relaxed, || {
                tallies.iter().try_for_each(|sum| store.add_tally(task, sum.clone()))?;
                connections
                    .into_iter()
                    .try_for_each(|one| store.note(task, &Happening::Connection(one)))
            });
        }
        tallies
    };
    tally(std::iter::from_fn(|| run.notices()).flat_map(hear))
}

fn tally(parts: impl Iterator<Item = Tally>) -> Vec<Tally> {
    let mut tallies = BTreeMap::<_, Tally>::new();
    for one in parts {
        let kind = one.kind();
        let sum = one.added_to(tallies.remove(&kind));
        tallies.insert(kind, sum);
    }
    tallies.into_values().collect()
}
