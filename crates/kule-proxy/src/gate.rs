//! Where each connection is judged, and from where it is recorded.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kule_policy::{REMEMBERED, Verdict};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::keys::Keyring;
use crate::refusal::Refusal;
use crate::route::Router;
use crate::target::Target;
use crate::{Answer, Judge, Outcome, Record};

/// With the limit on a request's head, this bounds the memory that a run can make the proxy hold.
pub(crate) const MAX_CLIENTS: usize = 2048;

/// What all of a run's connections share.
pub(crate) struct Gate {
    pub judge: Arc<dyn Judge>,
    pub keyring: Keyring,
    pub router: Router,
    pub stopping: CancellationToken,
    pub seats: Arc<Semaphore>,
    tasks: TaskTracker,
}

/// Once the gate hands it out, proof that a target has passed.
/// Dropping it makes the record, so no way of ending skips that.
pub(crate) struct Passage {
    pub target: Target,
    pub allows_private: bool,
    pub downloads_only: bool,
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
            seats: Arc::new(Semaphore::new(MAX_CLIENTS)),
            tasks: TaskTracker::new(),
        }
    }

    pub async fn admit(&self, target: Target) -> Result<Arc<Passage>, Refusal> {
        let Target { host, port } = &target;
        let judgement = self.judge.judge(host, *port);
        let passage = Passage {
            allows_private: false,
            downloads_only: self.judge.holds_to_downloads(host, *port),
            sent: Counter::default(),
            received: Counter::default(),
            record: Mutex::new(unconnected(&target, judgement.rules.join(", "))),
            judge: self.judge.clone(),
            target,
        };
        let mut passage = match judgement.verdict {
            Verdict::Pass => passage,
            Verdict::Ask => self.ask(passage).await?,
            Verdict::Deny => return Err(passage.refuse(Refusal::denied)),
        };
        passage.allows_private =
            self.judge.allows_private(&passage.target.host, passage.target.port);
        Ok(Arc::new(passage))
    }

    async fn ask(&self, mut passage: Passage) -> Result<Passage, Refusal> {
        let asked = passage.record_mut().clone();
        // This is what the log says if the run ends while the question waits.
        passage.note(&Refusal::unanswered(&passage.target));
        let answer = self.judge.ask(&passage.target.host, passage.target.port).await;
        *passage.record_mut() = asked;
        if answer != Answer::Yes {
            return Err(passage.refuse(|target, rule| Refusal::without_yes(target, answer, rule)));
        }
        passage.record_mut().rule = REMEMBERED.into();
        Ok(passage)
    }

    /// Records a request that got no passage.
    pub fn turn_away(&self, host: &str, port: u16, refusal: &Refusal) {
        let mut record = Record::failed(host, port, "");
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

fn unconnected(target: &Target, rule: String) -> Record {
    Record {
        rule,
        ..Record::failed(target.host.as_str(), target.port, "it ended before the host answered")
    }
}

impl Passage {
    fn record_mut(&mut self) -> &mut Record {
        self.record.get_mut()
    }

    /// `why` gets the target, and the rules that judged it.
    fn refuse(mut self, why: impl FnOnce(&Target, &str) -> Refusal) -> Refusal {
        let rule = self.record_mut().rule.clone();
        let refusal = why(&self.target, &rule);
        self.note(&refusal);
        refusal
    }

    pub fn connected(&self) {
        let mut record = self.record.lock();
        // One refused request is news, whatever else the connection carries.
        if record.outcome != Outcome::Refused {
            (record.outcome, record.detail) = (Outcome::Passed, None);
        }
    }

    pub fn note(&self, refusal: &Refusal) {
        refusal.note_in(&mut self.record.lock());
    }
}

impl Drop for Passage {
    fn drop(&mut self) {
        let record = self.record_mut().clone();
        let (sent, received) = (self.sent.0.load(Relaxed), self.received.0.load(Relaxed));
        self.judge.record(Record { sent, received, ..record });
    }
}

impl Counter {
    pub fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes as u64, Relaxed);
    }
}
