//! Starting a run with a network: its proxy, its name stub and its ports.

use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, mpsc};

use kule_proxy::{Loopback, Proxy, Stub};
use kule_sandbox::{HAS_NAMESPACES, Plan, Socket};

use crate::judge::RunJudge;
use crate::protocol::Answer;
use crate::publish::Published;
use crate::server::Shared;
use crate::{Network, Notice, wiring};

const DNS_PORT: u16 = 53;

/// A run whose network is being served.
pub(crate) struct Opened {
    /// `None` comes last, when the network has closed.
    pub notices: mpsc::Receiver<Option<Notice>>,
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
        let opened = judge.named_ports(|_| true);
        // Programs take a name in NO_PROXY for its subdomains too.
        let is_opened = |name: &str| {
            let end = format!(".{}", name.to_ascii_lowercase());
            opened.iter().any(|(host, _)| format!(".{host}").ends_with(&end))
        };
        wiring::lead_to_stub(&mut plan, name_server, is_opened);
    } else {
        plan.ports.listen.extend(published.iter().map(|published| published.port.inside));
        plan.ports.connect.extend(judge.host_ports().chain(plan.ports.listen.clone()));
    }
    let live = Live::new(&judge);
    shared.start(plan, fds)?;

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
        Ipv4Addr::from_bits(0x7f40_0000 | (self.addresses.fetch_add(1, Relaxed) % 0x3f_fffe + 1))
    }

    fn listen(&self, address: SocketAddrV4) -> std::io::Result<TcpListener> {
        self.listen(address.into())
    }
}
