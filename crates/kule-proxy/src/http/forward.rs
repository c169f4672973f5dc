//! Sends one client's requests on, over a connection that is kept while the target stays the same.

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;

use super::{Body, Failure, blanked, message};
use crate::gate::{Gate, Passage};
use crate::keys::Needles;
use crate::refusal::Refusal;
use crate::route::Hop;
use crate::target::{HTTP_PORT, Target};

#[derive(Default)]
pub(crate) struct Forwarder {
    kept: Mutex<Option<Origin>>,
}

/// An HTTP connection on which requests reach `target`.
pub(super) struct Origin {
    target: Target,
    sender: SendRequest<Body>,
}

impl Forwarder {
    pub async fn plain(
        &self,
        gate: &Gate,
        passage: &Arc<Passage>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Failure> {
        let hop = gate.router.http_hop(passage);
        let token = hop.and_then(Hop::basic_token);
        let mut request = message::outward(passage, request, HTTP_PORT)?;
        if hop.is_some() {
            address_to_proxy(&mut request, &passage.target, token.as_deref())?;
        }
        let dial = async { Origin::over(gate, passage, gate.router.plain(passage).await?).await };
        let response = self.send(passage, request, dial).await?;
        match (hop, token, response.status().as_u16()) {
            (Some(hop), _, 407) => Err(hop.refused(407).into()),
            // A proxy's error page may quote the request, password and all.
            (_, Some(token), 400..) => {
                Ok(blanked::inward(passage, response, Arc::new(Needles::of([&*token])))?)
            }
            _ => Ok(message::inward(passage, response)),
        }
    }

    pub(super) fn with(origin: Option<Origin>) -> Forwarder {
        Forwarder { kept: Mutex::new(origin) }
    }

    /// `dial` runs only if the kept connection will not do.
    pub(super) async fn send(
        &self,
        passage: &Passage,
        request: Request<Body>,
        dial: impl Future<Output = Result<Origin, Refusal>>,
    ) -> Result<Response<Incoming>, Failure> {
        let mut kept = self.kept.lock().await;
        let mut reusable = kept.take().filter(|origin| origin.target == passage.target);
        if let Some(origin) = &mut reusable
            && origin.sender.ready().await.is_err()
        {
            reusable = None;
        }
        let is_reused = reusable.is_some();
        let origin = kept.insert(match reusable {
            Some(origin) => origin,
            None => Box::pin(dial).await?,
        });
        passage.connected();
        match origin.sender.send_request(request).await {
            Ok(response) if response.status() == StatusCode::SWITCHING_PROTOCOLS => {
                Err(Refusal::bad_gateway("the server switched protocols unasked").into())
            }
            Ok(response) => Ok(response),
            Err(error) if is_reused && !error.is_parse() => Err(Failure::Stale(error)),
            Err(error) => Err(no_reply(&passage.target, &error).into()),
        }
    }
}

impl Origin {
    pub async fn over(
        gate: &Gate,
        passage: &Passage,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Origin, Refusal> {
        let target = passage.target.clone();
        let handshake =
            http1::Builder::new().preserve_header_case(true).handshake(TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(|error| no_reply(&target, &error))?;
        gate.spawn(connection);
        Ok(Origin { target, sender })
    }
}

fn address_to_proxy(
    request: &mut Request<Body>,
    target: &Target,
    token: Option<&str>,
) -> Result<(), Refusal> {
    // The proxy could answer TRACE itself, with its own password in the reply.
    if request.method() == Method::TRACE {
        return Err(Refusal::bad_request("TRACE is not sent to an upstream proxy"));
    }
    let url = format!("http://{}{}", target.authority(HTTP_PORT), request.uri());
    *request.uri_mut() =
        url.parse().map_err(|_| Refusal::bad_request("the address is too long"))?;
    let login = token.and_then(|token| HeaderValue::try_from(format!("Basic {token}")).ok());
    request.headers_mut().extend(login.map(|login| (PROXY_AUTHORIZATION, login)));
    Ok(())
}

fn no_reply(target: &Target, error: &hyper::Error) -> Refusal {
    Refusal::failed(&format!("no reply from {target}"), error)
}
