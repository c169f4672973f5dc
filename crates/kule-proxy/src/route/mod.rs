//! From a judged target to a connected socket, directly or through the user's own proxy.

mod address;
mod direct;
mod hop;
mod no_proxy;
mod upstream;

use std::time::Duration;

use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

pub(crate) use self::hop::Hop;
pub use self::upstream::Upstream;
use crate::gate::Passage;
use crate::refusal::Refusal;
use crate::trust::Trust;

const DIAL_TIME: Duration = Duration::from_secs(30);

/// A stream to the target. It is inside TLS only when the user's proxy is an `https://` one.
pub(crate) type Link = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub(crate) struct Router {
    upstream: Upstream,
    pub trust: Trust,
}

impl Router {
    pub fn new(upstream: Upstream) -> Router {
        Router { trust: Trust::new(upstream.roots.clone()), upstream }
    }

    pub async fn tunnel(&self, passage: &Passage) -> Result<Link, Refusal> {
        self.dial(passage, self.upstream.for_tunnel(&passage.target)).await
    }

    /// The proxy that takes a plain request for this target whole, if there is one.
    pub fn http_hop(&self, passage: &Passage) -> Option<&Hop> {
        self.upstream.for_plain(&passage.target).filter(|hop| hop.speaks_http())
    }

    /// A stream to `http_hop`, or else to the target.
    pub async fn plain(&self, passage: &Passage) -> Result<Link, Refusal> {
        let Some(hop) = self.http_hop(passage) else {
            return self.dial(passage, self.upstream.for_plain(&passage.target)).await;
        };
        check_name(passage)?;
        Box::pin(in_time(hop.dial(&self.trust))).await
    }

    async fn dial(&self, passage: &Passage, hop: Option<&Hop>) -> Result<Link, Refusal> {
        let Some(hop) = hop else { return in_time(dial_checked(passage)).await.map(Either::Left) };
        check_name(passage)?;
        // Boxed so that a direct tunnel does not carry a TLS handshake's state.
        Box::pin(in_time(hop.tunnel(&passage.target, &self.trust))).await
    }
}

/// An upstream proxy does the resolving, so with one this is all that can be checked.
fn check_name(passage: &Passage) -> Result<(), Refusal> {
    if !passage.allows_private && address::is_private_by_name(&passage.target.host) {
        return Err(Refusal::private_address(&passage.target));
    }
    Ok(())
}

/// Dials the very addresses that it checked, so a second answer from DNS changes nothing.
async fn dial_checked(passage: &Passage) -> Result<TcpStream, Refusal> {
    let addresses = direct::resolve(&passage.target).await?;
    if !passage.allows_private && !addresses.iter().all(|socket| address::is_public(socket.ip())) {
        return Err(Refusal::private_address(&passage.target));
    }
    direct::connect(&passage.target, addresses).await
}

pub(crate) async fn in_time<T>(
    step: impl Future<Output = Result<T, Refusal>>,
) -> Result<T, Refusal> {
    let late = |_| Refusal::bad_gateway(format!("no answer in {} seconds", DIAL_TIME.as_secs()));
    tokio::time::timeout(DIAL_TIME, step).await.map_err(late)?
}
