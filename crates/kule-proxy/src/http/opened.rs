//! TLS to a key's host, opened to fill the key in and to keep it out of the replies.

use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{ACCEPT_ENCODING, HeaderValue, UPGRADE};
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use super::forward::{Forwarder, Origin};
use super::{Body, Failure, blanked, linger, message, server};
use crate::gate::{Gate, Passage};
use crate::refusal::Refusal;
use crate::route::{Link, in_time};
use crate::target::HTTPS_PORT;

/// Longer than clients keep an idle connection, so that they are the ones to close it.
const IDLE_TIME: Duration = Duration::from_secs(600);

/// `client` starts with a ClientHello that names the passage's target.
pub(crate) async fn serve_opened(
    gate: &Gate,
    passage: &Arc<Passage>,
    acceptor: &TlsAcceptor,
    client: impl AsyncRead + AsyncWrite + Send + Unpin,
    link: Link,
) -> Result<(), Refusal> {
    let accept = in_time(async {
        match acceptor.accept(client).await {
            // Clients open connections ahead of need, and drop them.
            Err(error) if matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) => {
                Ok(None)
            }
            accepted => accepted.map(Some).map_err(|error| {
                Refusal::failed("TLS with the client, which must trust Kule's CA", &error)
            }),
        }
    });
    // If the server's side fails, the first request tries again and is told why.
    let origin = async { Ok(secure(gate, passage, link).await.ok()) };
    let (Some(mut client), origin) = tokio::try_join!(accept, origin)? else { return Ok(()) };
    let forwarder = &Forwarder::with(origin);
    let service = service_fn(|request| {
        Box::pin(async move {
            let result = exchange(gate, passage, forwarder, request).await;
            result.or_else(|failure| failure.answer(passage))
        })
    });
    let connection = server(IDLE_TIME).serve_connection(TokioIo::new(&mut client), service);
    // After an error there is no goodbye, so the client can tell that a reply was cut short.
    if connection.without_shutdown().await.is_ok() {
        linger(client).await;
    }
    Ok(())
}

async fn exchange(
    gate: &Gate,
    passage: &Arc<Passage>,
    forwarder: &Forwarder,
    request: Request<Incoming>,
) -> Result<Response<Body>, Failure> {
    // What follows a switch is not HTTP, and could not be blanked.
    if request.headers().contains_key(UPGRADE) || request.method() == Method::CONNECT {
        return Err(Refusal::upgrade().into());
    }
    let mut request = message::outward(passage, request, HTTPS_PORT)?;
    request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    gate.keyring.fill(&passage.target.host, request.headers_mut());
    let dial = async { secure(gate, passage, gate.router.tunnel(passage).await?).await };
    let response = forwarder.send(passage, request, dial).await?;
    Ok(blanked::inward(passage, response, gate.keyring.needles.clone())?)
}

async fn secure(gate: &Gate, passage: &Passage, link: Link) -> Result<Origin, Refusal> {
    let stream = in_time(gate.router.trust.connect(&passage.target.host, link)).await?;
    Origin::over(gate, passage, stream).await
}
