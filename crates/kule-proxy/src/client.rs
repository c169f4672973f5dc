//! One connection from the sandbox: any number of plain requests, then perhaps a tunnel.

use std::io::Write;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::gate::{Gate, Passage};
use crate::http::{self, Body, Failure, Forwarder};
use crate::refusal::Refusal;
use crate::route::Link;
use crate::target::{HTTP_PORT, HTTPS_PORT, Target};
use crate::tunnel;

/// The client is on the same machine, so this is only reached by one that has stalled or is idle.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);
const MAX_RECORDED_NAME: usize = 255;

struct Client {
    gate: Arc<Gate>,
    /// Where it believes that it is connected to, if it knows of no proxy.
    dialled: Option<Target>,
    forwarder: Forwarder,
    tunnel: OnceLock<(Arc<Passage>, Link)>,
}

pub(crate) async fn serve(gate: Arc<Gate>, mut stream: TcpStream, dialled: Option<Target>) {
    // Without it a streamed event could wait for the last one's acknowledgement; it is only speed.
    let _ = stream.set_nodelay(true);
    if let Some(target) = dialled.clone().filter(|target| target.port != HTTP_PORT) {
        return Box::pin(serve_unaware(&gate, stream, target)).await;
    }
    let client = Client { gate, dialled, forwarder: Forwarder::default(), tunnel: OnceLock::new() };
    let service = service_fn(|request| Box::pin(client.answer(request)));
    let mut server = http::server(PATIENCE);
    let connection = server.half_close(true).serve_connection(TokioIo::new(&mut stream), service);
    let early_bytes = connection.without_shutdown().await.map(|parts| parts.read_buf.to_vec());
    let Client { gate, forwarder, tunnel, .. } = client;
    match (early_bytes, tunnel.into_inner()) {
        (Ok(early_bytes), Some((passage, link))) => {
            drop(forwarder);
            tunnel::carry(&gate, &passage, stream, early_bytes, link).await;
        }
        (early_bytes, _) => Box::pin(forwarder.finish(stream, early_bytes.ok())).await,
    }
}

/// Serves a client that speaks its own protocol from the first byte.
async fn serve_unaware(gate: &Arc<Gate>, mut stream: TcpStream, target: Target) {
    let is_tls = target.port == HTTPS_PORT;
    let refusal = match gate.admit(target).await {
        Ok(passage) => match gate.router.tunnel(&passage).await {
            Ok(link) => {
                passage.connected();
                return tunnel::carry(gate, &passage, stream, Vec::new(), link).await;
            }
            Err(refusal) => {
                passage.note(&refusal);
                refusal
            }
        },
        Err(refusal) => refusal,
    };
    // A client that has gone needs no reason.
    let _ = if is_tls {
        stream.write_all(&tunnel::TLS_ALERT).await
    } else {
        stream.write_all(refusal.text().as_bytes()).await
    };
    http::linger(stream).await;
}

pub(crate) fn refuse_as_busy(stream: TcpStream, limit: usize) {
    let reply = format!(
        "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\n\r\n\
         kule: a run may have {limit} connections open at once\n"
    );
    // A new socket's buffer takes it whole, and closing says enough if it does not.
    let _ = stream.into_std().and_then(|mut stream| stream.write(reply.as_bytes()));
}

impl Client {
    async fn answer(&self, request: Request<Incoming>) -> Result<Response<Body>, hyper::Error> {
        let target = self.dialled.clone().map_or_else(|| self.target(&request), Ok);
        let passage = match async { self.gate.admit(target?).await }.await {
            Ok(passage) => passage,
            Err(refusal) => return Ok(refusal.into_response()),
        };
        let result = if request.method() == Method::CONNECT {
            self.connect(&passage).await
        } else {
            Box::pin(self.forwarder.plain(&self.gate, &passage, request)).await
        };
        result.or_else(|failure| failure.answer(&passage))
    }

    fn target(&self, request: &Request<Incoming>) -> Result<Target, Refusal> {
        let uri = request.uri();
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let target = match (request.method(), uri.scheme_str()) {
            (&Method::CONNECT, None) => Target::parse(authority, None),
            (&Method::CONNECT, Some(_)) => None,
            (_, Some("http")) => Target::parse(authority, Some(HTTP_PORT)),
            _ => None,
        };
        target.ok_or_else(|| {
            let refusal = Refusal::bad_request(
                "this proxy takes CONNECT HOST:PORT, or a request for an http:// address",
            );
            // Only the host: the rest of an address can hold a password.
            let host = uri.host().unwrap_or_default().escape_default().take(MAX_RECORDED_NAME);
            self.gate.turn_away(&String::from_iter(host), uri.port_u16().unwrap_or(0), &refusal);
            refusal
        })
    }

    async fn connect(&self, passage: &Arc<Passage>) -> Result<Response<Body>, Failure> {
        let link = self.gate.router.tunnel(passage).await?;
        passage.connected();
        // The server reads no request after a CONNECT succeeds, so this is the first.
        self.tunnel.get_or_init(|| (passage.clone(), link));
        Ok(Response::default())
    }
}
