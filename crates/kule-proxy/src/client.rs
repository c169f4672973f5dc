//! One connection from the sandbox: any number of plain requests, then perhaps a tunnel.

use std::io::Write;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::gate::{Gate, Passage};
use crate::http::{self, Body, Failure, Forwarder};
use crate::refusal::Refusal;
use crate::route::Link;
use crate::target::{HTTP_PORT, Target};
use crate::tunnel;

/// The client is on the same machine, so this is only reached by one that has stalled or is idle.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);
const MAX_RECORDED_NAME: usize = 255;

struct Client {
    gate: Arc<Gate>,
    forwarder: Forwarder,
    tunnel: OnceLock<(Arc<Passage>, Link)>,
}

pub(crate) async fn serve(gate: Arc<Gate>, mut stream: TcpStream) {
    // Without it a streamed event could wait for the last one's acknowledgement; it is only speed.
    let _ = stream.set_nodelay(true);
    let client = Client { gate, forwarder: Forwarder::default(), tunnel: OnceLock::new() };
    let service = service_fn(|request| Box::pin(client.answer(request)));
    let mut server = http::server(PATIENCE);
    let connection = server.half_close(true).serve_connection(TokioIo::new(&mut stream), service);
    let early_bytes = connection.without_shutdown().await.map(|parts| parts.read_buf.to_vec());
    let Client { gate, forwarder, tunnel } = client;
    drop(forwarder);
    match (early_bytes, tunnel.into_inner()) {
        (Ok(early_bytes), Some((passage, link))) => {
            if let Err(refusal) = tunnel::carry(&gate, &passage, stream, early_bytes, link).await {
                passage.note(&refusal);
            }
        }
        _ => http::linger(stream).await,
    }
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
        let passage = match self.target(&request).and_then(|target| self.gate.admit(target)) {
            Ok(passage) => passage,
            Err(refusal) => return Ok(refusal.into_response()),
        };
        let result = if request.method() == Method::CONNECT {
            self.connect(&passage).await
        } else {
            self.forwarder.plain(&self.gate, &passage, request).await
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
