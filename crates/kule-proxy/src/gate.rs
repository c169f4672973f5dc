//! Where each connection is judged, and from where it is recorded.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use kule_policy::Verdict;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::keys::Keyring;
use crate::refusal::Refusal;
use crate::route::Router;
use crate::target::Target;
use crate::{Judge, Outcome, Record};

/// What all of a run's connections share.
pub(crate) struct Gate {
    judge: Arc<dyn Judge>,
    pub keyring: Keyring,
    pub router: Router,
    pub stopping: CancellationToken,
    tasks: TaskTracker,
}

/// Proof that a target has passed. Dropping it makes the record, so no way of ending skips that.
pub(crate) struct Passage {
    pub target: Target,
    pub allows_private: bool,
    pub sent: Counter,
    pub received: Counter,
    record: Mutex<Record>,
    judge: Arc<dyn Judge>,
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Gate {
    pub fn new(judge: Arc<dyn Judge>, keyring: Keyring, router: Router) -> Gate {
        Gate {
            judge,
            keyring,
            router,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }
    }

    pub fn admit(&self, target: Target) -> Result<Arc<Passage>, Refusal> {
        let Target { host, port } = &target;
        let judgement = self.judge.judge(host, *port);
        let rule = judgement.rules.join(", ");
        if judgement.verdict != Verdict::Pass {
            let refusal = Refusal::by_policy(&target, judgement.verdict, rule);
            self.turn_away(host.as_str(), *port, &refusal);
            return Err(refusal);
        }
        Ok(Arc::new(Passage {
            allows_private: self.judge.allows_private(host, *port),
            sent: Counter::default(),
            received: Counter::default(),
            record: Mutex::new(unconnected(host.as_str(), *port, rule)),
            judge: self.judge.clone(),
            target,
        }))
    }

    /// Records a request that got no passage.
    pub fn turn_away(&self, host: &str, port: u16, refusal: &Refusal) {
        let mut record = unconnected(host, port, String::new());
        refusal.note_in(&mut record);
        self.judge.record(record);
    }

    /// Starts a task that ends with the run.
    pub fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }

    pub async fn end_all(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

fn unconnected(host: &str, port: u16, rule: String) -> Record {
    let detail = Some("it ended before the host answered".to_owned());
    Record { host: host.into(), port, outcome: Outcome::Failed, rule, detail, sent: 0, received: 0 }
}

impl Passage {
    pub fn connected(&self) {
        let mut record = self.record.lock().unwrap_or_else(PoisonError::into_inner);
        (record.outcome, record.detail) = (Outcome::Passed, None);
    }

    pub fn note(&self, refusal: &Refusal) {
        refusal.note_in(&mut self.record.lock().unwrap_or_else(PoisonError::into_inner));
    }
}

impl Drop for Passage {
    fn drop(&mut self) {
        let record = self.record.get_mut().unwrap_or_else(PoisonError::into_inner).clone();
        let (sent, received) = (self.sent.0.load(Relaxed), self.received.0.load(Relaxed));
        self.judge.record(Record { sent, received, ..record });
    }
}

impl Counter {
    pub fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes as u64, Relaxed);
    }
}
