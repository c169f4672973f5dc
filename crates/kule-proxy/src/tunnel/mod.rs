//! What follows a successful CONNECT, or a connection to an address of the name stub.

mod hello;
mod relay;
#[cfg(target_os = "linux")]
mod splice;

use std::io::Cursor;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::either::Either;

use self::hello::{Opening, Protocol};
use self::relay::Half;
use crate::gate::{Gate, Passage};
use crate::http;
use crate::refusal::Refusal;
use crate::route::Link;

/// A fatal `access_denied`, the only way left to tell a TLS client why.
pub(crate) const TLS_ALERT: [u8; 7] = [21, 3, 3, 0, 2, 2, 49];

/// `early_bytes` came from the client right behind its request.
pub(crate) async fn carry(
    gate: &Arc<Gate>,
    passage: &Arc<Passage>,
    client: TcpStream,
    early_bytes: Vec<u8>,
    link: Link,
) {
    if let Err(refusal) = open_or_relay(gate, passage, client, early_bytes, link).await {
        passage.note(&refusal);
    }
}

async fn open_or_relay(
    gate: &Arc<Gate>,
    passage: &Arc<Passage>,
    mut client: TcpStream,
    early_bytes: Vec<u8>,
    mut link: Link,
) -> Result<(), Refusal> {
    let mut opening = Opening::new(&passage.target, early_bytes);
    if passage.downloads_only || gate.keyring.needles_for(&passage.target.host).is_some() {
        let is_tls = starts_tls(&mut opening, &mut client, &mut link, passage).await?;
        if is_tls || passage.downloads_only {
            let (reader, writer) = client.into_split();
            let replayed = tokio::io::join(Cursor::new(opening.bytes).chain(reader), writer);
            return match gate.keyring.authority_for(&passage.target.host) {
                _ if !is_tls => {
                    Box::pin(http::serve_unencrypted(gate, passage, replayed, link)).await
                }
                Some(authority) => {
                    Box::pin(http::serve_opened(
                        gate,
                        passage,
                        authority,
                        replayed,
                        link,
                        opening.offers_http_2,
                    ))
                    .await
                }
                None => Err(Refusal::downloads_only(&passage.target)),
            };
        }
    }
    let result = match link {
        Either::Left(mut server) => both_ways(passage, opening, &mut client, server.split()).await,
        Either::Right(server) => {
            both_ways(passage, opening, &mut client, tokio::io::split(server)).await
        }
    };
    if result.is_err() {
        alert(&mut client).await;
    }
    result
}

/// Waits for either side to speak. A key's host may serve ssh too, where the server starts.
async fn starts_tls(
    opening: &mut Opening<'_>,
    client: &mut TcpStream,
    link: &mut Link,
    passage: &Passage,
) -> Result<bool, Refusal> {
    let mut greeting = [0; 256];
    tokio::select! {
        protocol = opening.check(client) => {
            if protocol.is_err() {
                alert(client).await;
            }
            Ok(protocol? == Protocol::Tls)
        }
        length = link.read(&mut greeting) => {
            let broken = |error| Refusal::failed("the tunnel broke", &error);
            let greeting = &greeting[..length.map_err(broken)?];
            passage.received.add(greeting.len());
            client.write_all(greeting).await.map(|()| false).map_err(broken)
        }
    }
}

/// The server's bytes flow at once; the client's wait until its first ones have been checked.
async fn both_ways(
    passage: &Passage,
    mut opening: Opening<'_>,
    client: &mut TcpStream,
    (mut from_server, mut to_server): (impl AsyncRead + Half, impl AsyncWrite + Half),
) -> Result<(), Refusal> {
    let (mut from_client, mut to_client) = client.split();
    let outward = async {
        opening.check(&mut from_client).await.map_err(Some)?;
        // A server that stops reading may still have a reply on its way, so this ends nothing else.
        if relay::send(&mut to_server, &opening.bytes, &passage.sent).await.is_ok() {
            let _ = relay::pump(&mut from_client, &mut to_server, &passage.sent).await;
        }
        let _ = to_server.shutdown().await;
        Ok(())
    };
    let inward = async {
        let pumped = relay::pump(&mut from_server, &mut to_client, &passage.received).await;
        pumped.and(to_client.shutdown().await).map_err(|_| None)
    };
    match tokio::try_join!(outward, inward) {
        Err(Some(refusal)) => Err(refusal),
        // A reset is how many tunnels end.
        Ok(_) | Err(None) => Ok(()),
    }
}

async fn alert(client: &mut TcpStream) {
    // A client that has gone needs no reason.
    let _ = client.write_all(&TLS_ALERT).await;
}
