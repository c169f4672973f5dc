//! Sends one client's requests on, over a connection that is kept while the target stays the same.

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::header::{HeaderValue, PROXY_AUTHORIZATION, UPGRADE};
use hyper::{Method, Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;

use super::websocket::{self, Switched};
use super::{Body, Failure, Spawner, blanked, linger, message};
use crate::gate::{Gate, Passage};
use crate::keys::Needles;
use crate::refusal::Refusal;
use crate::route::Hop;
use crate::target::{HTTP_PORT, Target};

#[derive(Default)]
pub(crate) struct Forwarder {
    kept: Mutex<Option<Origin>>,
    switched: parking_lot::Mutex<Option<Switched>>,
}

/// An HTTP connection on which requests reach `target`.
pub(super) struct Origin {
    target: Target,
    sender: Sender,
}

enum Sender {
    OneAtATime(http1::SendRequest<Body>),
    Multiplexed(http2::SendRequest<Body>),
}

impl Forwarder {
    pub async fn plain(
        &self,
        gate: &Arc<Gate>,
        passage: &Arc<Passage>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Failure> {
        let hop = gate.router.http_hop(passage);
        let token = hop.and_then(Hop::basic_token);
        let mut request = message::outward(passage, request, HTTP_PORT)?;
        if hop.is_some() {
            address_to_proxy(&mut request, &passage.target, token.as_deref())?;
        }
        let dial = async {
            Origin::over(gate, passage, gate.router.plain(passage).await?, Version::HTTP_11).await
        };
        let response = self.send(passage, request, dial).await?;
        match (hop, token, response.status().as_u16()) {
            (Some(hop), _, 407) => Err(hop.refused(407).into()),
            // A proxy's error page may quote the request, password and all.
            (_, Some(token), 400..) => {
                Ok(self.reply(passage, response, Some(Arc::new(Needles::of([&*token]))))?)
            }
            _ => Ok(self.reply(passage, response, None)?),
        }
    }

    pub(super) fn with(origin: Option<Origin>) -> Forwarder {
        Forwarder { kept: Mutex::new(origin), ..Forwarder::default() }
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
            && !origin.is_ready().await
        {
            reusable = None;
        }
        let (is_reused, may_switch) = (reusable.is_some(), request.headers().contains_key(UPGRADE));
        let origin = kept.insert(match reusable {
            Some(origin) => origin,
            None => Box::pin(dial).await?,
        });
        passage.connected();
        let sent = match &mut origin.sender {
            Sender::OneAtATime(sender) => sender.send_request(request).await,
            Sender::Multiplexed(sender) => {
                let sending = sender.send_request(request);
                drop(kept);
                sending.await
            }
        };
        match sent {
            Ok(response)
                if response.status() == StatusCode::SWITCHING_PROTOCOLS
                    && !(may_switch && websocket::is_wanted(response.headers())) =>
            {
                Err(Refusal::bad_gateway("the server switched protocols unasked").into())
            }
            Ok(response) => Ok(response),
            Err(error) if is_reused && !error.is_parse() => Err(Failure::Stale(error)),
            Err(error) => Err(no_reply(&passage.target, &error).into()),
        }
    }

    /// The reply as the client should see it, with `needles` blanked in it and in a WebSocket that it opens.
    pub(super) fn reply(
        &self,
        passage: &Arc<Passage>,
        mut response: Response<Incoming>,
        needles: Option<Arc<Needles>>,
    ) -> Result<Response<Body>, Refusal> {
        let server = (response.status() == StatusCode::SWITCHING_PROTOCOLS)
            .then(|| hyper::upgrade::on(&mut response));
        let mut response = match needles.clone() {
            Some(needles) => blanked::inward(passage, response, needles)?,
            None => message::inward(passage, response),
        };
        if let Some(server) = server {
            websocket::announce(response.headers_mut());
            *self.switched.lock() = Some(Switched { passage: passage.clone(), server, needles });
        }
        Ok(response)
    }

    /// Ends the client's connection, after carrying the WebSocket that it has become, if it has.
    pub async fn finish(
        &self,
        client: impl AsyncRead + AsyncWrite + Unpin,
        early_bytes: Option<Vec<u8>>,
    ) {
        self.kept.lock().await.take();
        let switched = self.switched.lock().take();
        match switched.zip(early_bytes) {
            // A reset is how many WebSockets end.
            Some((switched, early_bytes)) => drop(switched.carry(client, &early_bytes).await),
            None => linger(client).await,
        }
    }
}

impl Origin {
    pub async fn over(
        gate: &Arc<Gate>,
        passage: &Passage,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        version: Version,
    ) -> Result<Origin, Refusal> {
        let (target, stream) = (passage.target.clone(), TokioIo::new(stream));
        let failed = |error| no_reply(&passage.target, &error);
        let sender = if version == Version::HTTP_2 {
            let (sender, connection) =
                http2::handshake(Spawner(gate.clone()), stream).await.map_err(failed)?;
            gate.spawn(connection);
            Sender::Multiplexed(sender)
        } else {
            let (sender, connection) = http1::Builder::new()
                .preserve_header_case(true)
                .handshake(stream)
                .await
                .map_err(failed)?;
            gate.spawn(connection.with_upgrades());
            Sender::OneAtATime(sender)
        };
        Ok(Origin { target, sender })
    }

    pub fn version(&self) -> Version {
        match self.sender {
            Sender::OneAtATime(_) => Version::HTTP_11,
            Sender::Multiplexed(_) => Version::HTTP_2,
        }
    }

    async fn is_ready(&mut self) -> bool {
        match &mut self.sender {
            Sender::OneAtATime(sender) => sender.ready().await.is_ok(),
            Sender::Multiplexed(sender) => sender.ready().await.is_ok(),
        }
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
