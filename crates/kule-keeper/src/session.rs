//! Serving one client of the keeper.

use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use kule_proxy::{Loopback, Proxy, Stub};
use kule_sandbox::{Channel, HAS_NAMESPACES, Plan, Socket, borrow_all};
use serde::Serialize;

use crate::judge::RunJudge;
use crate::logins::Syncing;
use crate::protocol::{Answer, KeeperError, Request};
use crate::publish::Published;
use crate::server::Shared;
use crate::{HostRule, Network, Notice, Port, Question, services, wiring};

/// What the keeper does when a client has been served.
#[derive(Clone, Copy)]
pub(crate) enum Then {
    Stay,
    Leave,
}

const DNS_PORT: u16 = 53;
const GATHERING: Duration = Duration::from_millis(5);

pub(crate) fn serve(shared: &Arc<Shared>, client: &Channel) -> Then {
    let served = match client.receive() {
        Ok(Some((Request::Run(plan, network, files), fds))) => {
            let unshared = |error| {
                KeeperError::new(
                    format!("cannot share the agent's file {error}"),
                    "check that it is a file that you may read and write",
                )
            };
            Syncing::start(files).map_err(unshared).and_then(|_syncing| match network {
                Some(network) => run(shared, client, *plan, *network, fds),
                None => start(shared, *plan, fds).and_then(|()| hold(client, &[])),
            })
        }
        Ok(Some((Request::Services(wanted, network), lock))) => {
            services::serve(shared, client, wanted, &network, lock.into())
        }
        Ok(Some((Request::Edit, pipes))) => edit(shared, client, pipes),
        Ok(Some((Request::Questions, _))) => reply(
            client,
            shared
                .questions
                .lock()
                .iter()
                .map(|waiting| waiting.question.clone())
                .collect::<Vec<_>>(),
        ),
        Ok(Some((Request::Answer { id, allow }, _))) => {
            reply(client, shared.answer(|question| (question.id == id).then_some(allow)) > 0)
        }
        Ok(Some((Request::Rules(rules), _))) => {
            remember(shared, rules);
            reply(client, ())
        }
        Ok(Some((Request::Publish(port), _))) => {
            publish(shared, port).and_then(|port| reply(client, port))
        }
        Ok(Some((Request::Published, _))) => reply(
            client,
            Vec::from_iter(
                shared.published.lock().iter().filter_map(|open| Some(open.upgrade()?.port)),
            ),
        ),
        Ok(Some((Request::Stop, _))) => return Then::Leave,
        Ok(None) => Ok(()),
        Err(error) => Err(KeeperError::new(
            format!("the task's keeper cannot read the request: {error}"),
            "if Kule was just upgraded, end the task's other commands first",
        )),
    };
    // A client that gets no answer starts another keeper, which is the cure for a killed holder.
    if let Err(error) = served
        && !shared.has_lost_holder()
    {
        let _ = client.send(&Answer::<()>::Err(error), &[]);
    }
    if shared.is_sound() { Then::Stay } else { Then::Leave }
}

fn reply(client: &Channel, value: impl Serialize) -> Answer {
    Ok(client.send(&Answer::Ok(value), &[])?)
}

fn start(shared: &Shared, plan: Plan, fds: Vec<OwnedFd>) -> Answer {
    Ok(shared.holder()?.run(plan, &borrow_all(&fds))?)
}

fn run(
    shared: &Arc<Shared>,
    client: &Channel,
    plan: Plan,
    network: Network,
    fds: Vec<OwnedFd>,
) -> Answer {
    let finished = Channel::from(client.as_fd().try_clone_to_owned()?);
    let stop = async { drop(tokio::task::spawn_blocking(move || finished.receive::<()>()).await) };
    let run = open(shared, plan, network, fds, false, stop)?;
    reply(client, ())?;
    // An install makes thousands of connections in a second, and waking the client costs as much as one.
    let (mut is_over, mut last) = (false, None);
    while !is_over && let Ok(first) = run.notices.recv() {
        if last.is_some_and(|last: Instant| last.elapsed() < GATHERING) {
            std::thread::sleep(GATHERING);
        }
        let batch: Vec<_> = std::iter::once(first).chain(run.notices.try_iter()).collect();
        is_over = batch.iter().any(Option::is_none);
        let _ = client.send(&Vec::from_iter(batch.into_iter().flatten()), &[]);
        last = Some(Instant::now());
    }
    Ok(())
}

/// A run whose network is being served.
pub(crate) struct Opened {
    notices: mpsc::Receiver<Option<Notice>>,
    _held: (Live, Vec<Arc<Published>>),
}

impl Opened {
    /// They end when the network has closed.
    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        self.notices.iter().map_while(|notice| notice)
    }
}

/// Starts a run, and serves its network until `stop`.
pub(crate) fn open(
    shared: &Arc<Shared>,
    mut plan: Plan,
    mut network: Network,
    fds: Vec<OwnedFd>,
    is_service: bool,
    stop: impl Future<Output = ()> + Send + 'static,
) -> Answer<Opened> {
    drop(shared.holder()?);
    let published =
        network.publish.iter().map(|&port| shared.publish(port)).collect::<Answer<Vec<_>>>()?;
    let (keys, upstream) =
        (std::mem::take(&mut network.keys), std::mem::take(&mut network.upstream));
    *shared.remembered.lock() = std::mem::take(&mut network.remembered);
    let (sender, notices) = mpsc::channel();
    let judge = Arc::new(RunJudge {
        network,
        is_service,
        shared: shared.clone(),
        notices: sender,
        policy: OnceLock::new(),
        rulings: Default::default(),
    });
    published.iter().for_each(|published| judge.tell(Notice::Published(published.port)));

    let listener = shared.listen((Ipv4Addr::LOCALHOST, 0).into())?;
    let mut proxy = Proxy::new(keys, upstream, judge.clone())?;
    wiring::lead_to_proxy(&mut plan, listener.local_addr()?, proxy.trusted()?);
    if HAS_NAMESPACES {
        let name_server = shared.new_address();
        let socket = shared.socket(Socket::Datagrams((name_server, DNS_PORT).into()))?.into();
        proxy = proxy.with_stub(Stub { socket, loopback: shared.clone() });
        wiring::lead_to_stub(&mut plan, name_server);
    } else {
        plan.ports.listen.extend(published.iter().map(|published| published.port.inside));
        plan.ports.connect.extend(judge.host_ports().chain(plan.ports.listen.clone()));
    }
    let live = Live::new(&judge);
    start(shared, plan, fds)?;

    let last = judge.notices.clone();
    shared.runtime()?.spawn(async move {
        proxy.serve(listener, stop).await;
        let _ = last.send(None);
    });
    Ok(Opened { notices, _held: (live, published) })
}

/// A run's place among the task's live ones.
struct Live(Arc<RunJudge>);

impl Live {
    fn new(judge: &Arc<RunJudge>) -> Self {
        judge.shared.runs.lock().push(judge.clone());
        judge.shared.tend_host_services();
        Self(judge.clone())
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let shared = &self.0.shared;
        let mut runs = shared.runs.lock();
        runs.retain(|run| !Arc::ptr_eq(run, &self.0));
        if runs.iter().all(|run| run.is_service) {
            shared.published_for_all.lock().clear();
        }
        drop(runs);
        shared.tend_host_services();
    }
}

impl Loopback for Shared {
    fn new_address(&self) -> Ipv4Addr {
        // From 127.64.0.0/10, which no program picks for itself.
        Ipv4Addr::from_bits(
            0x7f40_0000
                | (self.addresses.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 0x3f_fffe
                    + 1),
        )
    }

    fn listen(&self, address: SocketAddrV4) -> std::io::Result<TcpListener> {
        self.listen(address.into())
    }
}

fn remember(shared: &Arc<Shared>, rules: Vec<HostRule>) {
    let known = std::mem::replace(&mut *shared.remembered.lock(), rules.clone());
    // An older rule has had its say: a question in spite of it is the workspace's, which no rule lifts.
    let answer = |Question { host, port, .. }: &Question| {
        rules
            .iter()
            .rfind(|rule| rule.covers(host, *port) && !known.contains(rule))
            .map(|rule| rule.allow)
    };
    shared.answer(answer);
    shared.tend_host_services();
}

fn publish(shared: &Arc<Shared>, port: Port) -> Answer<Port> {
    let runs = shared.runs.lock();
    runs.iter().find(|run| !run.is_service).ok_or_else(KeeperError::not_live)?;
    if !HAS_NAMESPACES {
        return Err(KeeperError::new(
            "on macOS a run's ports are fixed when it starts",
            "start it with `kule exec -c --publish PORT -- COMMAND`",
        ));
    }
    let published = shared.publish(port)?;
    shared.published_for_all.lock().push(published.clone());
    Ok(published.port)
}

fn edit(shared: &Shared, client: &Channel, pipes: Vec<OwnedFd>) -> Answer {
    let mut fds = shared.holder()?.edit(&borrow_all(&pipes))?;
    drop(pipes);
    fds.push(shared.lock.try_clone()?);
    hold(client, &fds)
}

/// Says yes, and keeps the keeper alive until the client is done.
fn hold(client: &Channel, fds: &[OwnedFd]) -> Answer {
    client.send(&Answer::Ok(()), &borrow_all(fds))?;
    let _ = client.receive::<()>();
    Ok(())
}

impl KeeperError {
    pub fn not_live() -> Self {
        Self::new(
            "nothing with a network is running in the task",
            "start its server first, or publish from the start: `kule exec -c --publish PORT -- COMMAND`",
        )
    }
}
