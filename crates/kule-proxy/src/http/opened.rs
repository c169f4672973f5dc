//! A tunnel that the proxy reads: to fill a key in and keep it out of the replies, or to hold a host to downloads.

use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{ACCEPT_ENCODING, HeaderValue};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper::{Request, Response, Version};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

use super::downloads::is_download;
use super::forward::{Forwarder, Origin};
use super::{Body, Failure, MAX_HEAD, Spawner, message, server};
use crate::gate::{Gate, Passage};
use crate::keys::Authority;
use crate::refusal::Refusal;
use crate::route::{Link, in_time};
use crate::target::{HTTP_PORT, HTTPS_PORT};
use crate::trust::HTTP_2;

/// Longer than clients keep an idle connection, so that they are the ones to close it.
const IDLE_TIME: Duration = Duration::from_secs(600);
const MAX_STREAMS: u32 = 200;

struct Opened {
    gate: Arc<Gate>,
    passage: Arc<Passage>,
    forwarder: Forwarder,
    is_tls: bool,
}

/// `client` starts with a ClientHello that names the passage's target, and `offers_http_2` or not.
pub(crate) async fn serve_opened(
    gate: &Arc<Gate>,
    passage: &Arc<Passage>,
    authority: &Authority,
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    link: Link,
    offers_http_2: bool,
) -> Result<(), Refusal> {
    // The server chooses the version, so that no request needs translating. If its side fails, the
    // first request tries again and is told why.
    let origin = secure(gate, passage, link, offers_http_2).await.ok();
    let version = origin.as_ref().map_or(Version::HTTP_11, Origin::version);
    let client =
        match in_time(async { Ok(authority.acceptor(version).accept(client).await) }).await? {
            // Clients open connections ahead of need, and drop them.
            Err(error) if matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) => {
                return Ok(());
            }
            accepted => accepted.map_err(|error| {
                Refusal::failed("TLS with the client, which must trust Kule's CA", &error)
            })?,
        };
    Opened {
        gate: gate.clone(),
        passage: passage.clone(),
        forwarder: Forwarder::with(origin),
        is_tls: true,
    }
    .serve(client, version)
    .await;
    Ok(())
}

/// Reads a tunnel that has no TLS in it as HTTP. No key is ever filled there.
pub(crate) async fn serve_unencrypted(
    gate: &Arc<Gate>,
    passage: &Arc<Passage>,
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    link: Link,
) -> Result<(), Refusal> {
    let forwarder =
        Forwarder::with(Some(Origin::over(gate, passage, link, Version::HTTP_11).await?));
    Opened { gate: gate.clone(), passage: passage.clone(), forwarder, is_tls: false }
        .serve(client, Version::HTTP_11)
        .await;
    Ok(())
}

impl Opened {
    async fn serve(
        self,
        mut client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        version: Version,
    ) {
        let opened = Arc::new(self);
        let service = service_fn(|request| {
            let opened = opened.clone();
            Box::pin(async move {
                opened.exchange(request).await.or_else(|failure| failure.answer(&opened.passage))
            })
        });
        if version == Version::HTTP_2 {
            let mut server = http2::Builder::new(Spawner(opened.gate.clone()));
            server
                .max_concurrent_streams(MAX_STREAMS)
                .max_header_list_size(MAX_HEAD as u32)
                .auto_date_header(false);
            let _ = server.serve_connection(TokioIo::new(client), service).await;
            return;
        }
        let connection = server(IDLE_TIME).serve_connection(TokioIo::new(&mut client), service);
        // After an error there is no goodbye, so the client can tell that a reply was cut short.
        if let Ok(early_bytes) =
            connection.without_shutdown().await.map(|parts| parts.read_buf.to_vec())
        {
            opened.forwarder.finish(client, Some(early_bytes)).await;
        }
    }

    async fn exchange(&self, request: Request<Incoming>) -> Result<Response<Body>, Failure> {
        let Self { gate, passage, forwarder, is_tls } = self;
        let (host, version, is_download) =
            (&passage.target.host, request.version(), is_download(&request));
        let mut request =
            message::outward(passage, request, if *is_tls { HTTPS_PORT } else { HTTP_PORT })?;
        let needles = gate.keyring.needles_for(host).filter(|_| *is_tls);
        if needles.is_some() {
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            gate.keyring.fill(host, request.headers_mut(), is_download)?;
        }
        let dial = async {
            let link = gate.router.tunnel(passage).await?;
            if *is_tls {
                secure(gate, passage, link, version == Version::HTTP_2).await
            } else {
                Origin::over(gate, passage, link, Version::HTTP_11).await
            }
        };
        Ok(forwarder.reply(passage, forwarder.send(passage, request, dial).await?, needles)?)
    }
}

async fn secure(
    gate: &Arc<Gate>,
    passage: &Passage,
    link: Link,
    offer_http_2: bool,
) -> Result<Origin, Refusal> {
    let stream =
        in_time(gate.router.trust.connect(&passage.target.host, link, offer_http_2)).await?;
    let version = if stream.get_ref().1.alpn_protocol() == Some(HTTP_2) {
        Version::HTTP_2
    } else {
        Version::HTTP_11
    };
    Origin::over(gate, passage, stream, version).await
}
