use std::io;
use std::sync::Arc;
use std::time::Duration;

use kule_policy::HostName;
use tokio::net::TcpListener;

use crate::gate::{Gate, MAX_CLIENTS};
use crate::keys::Keyring;
use crate::refusal::Refusal;
use crate::route::Router;
use crate::target::Target;
use crate::{Judge, Key, ProxyError, Stub, Trusted, Upstream, client, stub};

const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// The proxy of one run.
pub struct Proxy {
    gate: Arc<Gate>,
    stub: Option<Stub>,
    only_target: Option<Target>,
}

impl Proxy {
    pub fn new(
        keys: Vec<Key>,
        upstream: Upstream,
        judge: Arc<dyn Judge>,
    ) -> Result<Proxy, ProxyError> {
        let keyring = Keyring::new(keys, judge.download_hosts())?;
        Ok(Proxy {
            gate: Arc::new(Gate::new(judge, keyring, Router::new(upstream))),
            stub: None,
            only_target: None,
        })
    }

    /// Also answers the sandbox's name queries, and carries the connections that follow them.
    pub fn with_stub(self, stub: Stub) -> Proxy {
        Proxy { stub: Some(stub), ..self }
    }

    /// Takes each client of the listener to one place, instead of asking it where to.
    pub fn only_to(self, host: HostName, port: u16) -> Proxy {
        Proxy { only_target: Some(Target { host, port }), ..self }
    }

    /// The certificates that the sandbox should trust, or `None` if the system's will do.
    pub fn trusted(&self) -> Result<Option<Trusted>, ProxyError> {
        self.gate.router.trust.for_sandbox(self.gate.keyring.authority_pem())
    }

    /// Serves until `stop`, then ends every connection and records it before returning.
    pub async fn serve(
        self,
        listener: std::net::TcpListener,
        stop: impl Future<Output = ()> + Send,
    ) {
        let gate = self.gate;
        let _end_if_dropped = gate.stopping.clone().drop_guard();
        self.stub.into_iter().for_each(|stub| gate.spawn(stub::serve(gate.clone(), stub)));
        tokio::select! {
            Err(error) = accept(gate.clone(), listener, self.only_target) => {
                gate.turn_away("", 0, &Refusal::failed("the proxy cannot listen", &error));
            }
            () = stop => {}
        }
        gate.end_all().await;
    }
}

/// With a `target`, clients believe that they have dialled it.
pub(crate) async fn accept(
    gate: Arc<Gate>,
    listener: std::net::TcpListener,
    target: Option<Target>,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    loop {
        // Running out of descriptors passes when some connection ends.
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let Ok(seat) = gate.seats.clone().try_acquire_owned() else {
            client::refuse_as_busy(stream, MAX_CLIENTS);
            continue;
        };
        // It is kilobytes large, and would be copied into each future around it.
        let client = Box::pin(client::serve(gate.clone(), stream, target.clone()));
        gate.spawn(async move {
            client.await;
            drop(seat);
        });
    }
}
