use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::gate::Gate;
use crate::keys::Keyring;
use crate::refusal::Refusal;
use crate::route::Router;
use crate::{Judge, Key, ProxyError, Upstream, client};

/// With the limit on a request's head, this bounds the memory that a run can make the proxy hold.
const MAX_CLIENTS: usize = 2048;
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// The proxy of one run.
pub struct Proxy {
    gate: Arc<Gate>,
}

impl Proxy {
    /// A key with an empty value counts as not set.
    pub fn new(
        keys: Vec<Key>,
        upstream: Upstream,
        judge: Arc<dyn Judge>,
    ) -> Result<Proxy, ProxyError> {
        let gate = Gate::new(judge, Keyring::new(keys)?, Router::new(upstream));
        Ok(Proxy { gate: Arc::new(gate) })
    }

    /// Each key's variable, and the placeholder that the sandbox sees in it.
    pub fn placeholders(&self) -> Vec<(String, String)> {
        self.gate.keyring.placeholders()
    }

    /// The PEM certificates that the sandbox should trust, or `None` if the system's will do.
    pub fn trust_bundle(&self) -> Result<Option<String>, ProxyError> {
        self.gate.router.trust.bundle(self.gate.keyring.authority_pem())
    }

    /// Serves until `stop`, then ends every connection and records it before returning.
    pub async fn serve(
        self,
        listener: std::net::TcpListener,
        stop: impl Future<Output = ()> + Send,
    ) {
        let gate = self.gate;
        let _end_if_dropped = gate.stopping.clone().drop_guard();
        tokio::select! {
            Err(error) = accept(&gate, listener) => {
                gate.turn_away("", 0, &Refusal::failed("the proxy cannot listen", &error));
            }
            () = stop => {}
        }
        gate.end_all().await;
    }
}

async fn accept(gate: &Arc<Gate>, listener: std::net::TcpListener) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let seats = Arc::new(Semaphore::new(MAX_CLIENTS));
    loop {
        // Running out of descriptors passes when some connection ends.
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let Ok(seat) = seats.clone().try_acquire_owned() else {
            client::refuse_as_busy(stream, MAX_CLIENTS);
            continue;
        };
        let client = client::serve(gate.clone(), stream);
        gate.spawn(async move {
            client.await;
            drop(seat);
        });
    }
}
