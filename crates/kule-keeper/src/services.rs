//! A project's services: runs that belong to the keeper, and last as long as it does.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kule_sandbox::{Channel, Exit, Order, Report};
use parking_lot::{Condvar, Mutex};

use crate::protocol::{Answer, Service, Trouble};
use crate::server::Shared;
use crate::{Network, opened};

pub(crate) struct Started {
    control: Channel,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Clone, PartialEq)]
enum State {
    Starting,
    Ready,
    /// With what went wrong, if anything did.
    Ended(Option<String>),
}

const PATIENCE: Duration = Duration::from_secs(60);

/// Starts those that are not running. `lock` is held until they have all ended.
pub(crate) fn serve(
    shared: &Arc<Shared>,
    client: &Channel,
    services: Vec<Service>,
    network: &Network,
    lock: Arc<Vec<OwnedFd>>,
) -> Answer {
    let mut wanted = Vec::new();
    for Service { name, plan } in services {
        let mut all = shared.services.lock();
        if all.get(&name).is_none_or(|old| matches!(*old.state.lock(), State::Ended(Some(_)))) {
            all.insert(name.clone(), start(shared, plan, network.clone(), lock.clone())?);
        }
        wanted.extend(all.get(&name).cloned().map(|started| (name, started)));
    }
    drop(lock);
    client.send(&Answer::Ok(()), &[])?;
    let deadline = Instant::now() + PATIENCE;
    let trouble = |(name, service): (String, Arc<Started>)| {
        let mut state = service.state.lock();
        service.changed.wait_while_until(&mut state, |state| *state == State::Starting, deadline);
        let what = match state.clone() {
            State::Starting => {
                // Later runs do not wait for it again.
                *state = State::Ready;
                format!("is not ready after {} seconds", PATIENCE.as_secs())
            }
            State::Ended(Some(what)) => what,
            State::Ready | State::Ended(None) => return None,
        };
        Some(Trouble { name, what })
    };
    client.send(&wanted.into_iter().filter_map(trouble).collect::<Vec<_>>(), &[])?;
    // The keeper stays until the client's own run has started.
    let _ = client.receive::<()>();
    Ok(())
}

fn start(
    shared: &Arc<Shared>,
    plan: kule_sandbox::Plan,
    network: Network,
    lock: Arc<Vec<OwnedFd>>,
) -> Answer<Arc<Started>> {
    let ((control, theirs), (end, ended)) =
        (Channel::pair()?, tokio::sync::oneshot::channel::<()>());
    let fds = vec![theirs.as_fd().try_clone_to_owned()?];
    let run = opened::open(shared, plan, network, fds, true, async { drop(ended.await) })?;
    let service =
        Arc::new(Started { control, state: Mutex::new(State::Starting), changed: Condvar::new() });
    let (watched, shared) = (service.clone(), shared.clone());
    std::thread::Builder::new().spawn(move || {
        let trouble = watched.follow();
        drop((end, lock));
        watched.set(State::Ended(trouble));
    })?;
    // Its connections and questions go to whoever is at work in the task.
    std::thread::Builder::new().spawn(move || {
        for notice in run.notices() {
            shared.runs.lock().iter().rfind(|run| !run.is_service).inspect(|run| run.tell(notice));
        }
    })?;
    Ok(service)
}

impl Started {
    /// Waits for its end, and says what went wrong.
    fn follow(&self) -> Option<String> {
        loop {
            return match self.control.receive().ok().flatten().map(|(report, _)| report) {
                Some(Report::Ready) => {
                    self.set(State::Ready);
                    continue;
                }
                Some(Report::Ended(Exit::Code(0))) => None,
                Some(Report::Ended(exit)) => Some(format!("ended with code {}", exit.code())),
                Some(Report::Failed(error)) => Some(format!("did not start: {error}")),
                Some(Report::NotStarted(_)) | None => Some("did not start".into()),
                Some(_) => continue,
            };
        }
    }

    fn set(&self, state: State) {
        *self.state.lock() = state;
        self.changed.notify_all();
    }
}

impl Shared {
    /// Gives each service its few seconds to shut down.
    pub fn end_services(&self) {
        let all = std::mem::take(&mut *self.services.lock());
        all.values().for_each(|service| drop(service.control.send(&Order::ShutDown, &[])));
        let deadline = Instant::now() + Duration::from_secs(10);
        for service in all.values() {
            let is_live = |state: &mut State| !matches!(state, State::Ended(_));
            service.changed.wait_while_until(&mut service.state.lock(), is_live, deadline);
        }
    }
}
