//! A WebSocket, with secrets blanked in what the server sends.

use std::io;
use std::sync::Arc;

use hyper::HeaderMap;
use hyper::header::{CONNECTION, HeaderValue, SEC_WEBSOCKET_EXTENSIONS, UPGRADE};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::message::tokens;
use crate::gate::{Counter, Passage};
use crate::keys::{Blanker, Needles};

const LAST: u8 = 0x80;
const RESERVED: u8 = 0x70;
const CONTROL: u8 = 0x08;
const MASKED: u8 = 0x80;
const CONTINUATION: u8 = 0;

/// A server that has agreed to a WebSocket.
pub(super) struct Switched {
    pub passage: Arc<Passage>,
    pub server: OnUpgrade,
    pub needles: Option<Arc<Needles>>,
}

pub(super) fn is_wanted(headers: &HeaderMap) -> bool {
    tokens(headers, UPGRADE) == ["websocket"]
}

/// Puts back the headers of the switch, which go only as far as the next hop.
pub(super) fn announce(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    // A compressed message could not be searched.
    headers.remove(SEC_WEBSOCKET_EXTENSIONS);
}

impl Switched {
    /// Until the server's side ends. `early_bytes` came from the client right behind its request.
    pub async fn carry(
        self,
        client: impl AsyncRead + AsyncWrite,
        early_bytes: &[u8],
    ) -> io::Result<()> {
        let (from_server, mut to_server) =
            tokio::io::split(TokioIo::new(self.server.await.map_err(io::Error::other)?));
        let (from_client, mut to_client) = tokio::io::split(client);
        let outward = async {
            let _ = copy(early_bytes.chain(from_client), &mut to_server, &self.passage.sent).await;
            let _ = to_server.shutdown().await;
            std::future::pending().await
        };
        let inward = async {
            match self.needles {
                Some(needles) => {
                    blank(
                        BufReader::new(from_server),
                        &mut to_client,
                        needles,
                        &self.passage.received,
                    )
                    .await
                }
                None => copy(from_server, &mut to_client, &self.passage.received).await,
            }
        };
        let carried = tokio::select! { carried = inward => carried, never = outward => never };
        carried.and(to_client.shutdown().await)
    }
}

async fn copy(
    from: impl AsyncRead + Unpin,
    to: &mut (impl AsyncWrite + Unpin),
    counter: &Counter,
) -> io::Result<()> {
    let mut from = BufReader::new(from);
    while let bytes @ [_, ..] = from.fill_buf().await? {
        let length = bytes.len();
        counter.add(length);
        to.write_all(bytes).await?;
        to.flush().await?;
        from.consume(length);
    }
    Ok(())
}

/// A secret can span frames, so each message is cut into frames anew, as its bytes become safe.
async fn blank(
    mut from: BufReader<impl AsyncRead + Unpin>,
    to: &mut (impl AsyncWrite + Unpin),
    needles: Arc<Needles>,
    counter: &Counter,
) -> io::Result<()> {
    let (mut message, mut kind) = (Blanker::new(needles.clone()), CONTINUATION);
    while !from.fill_buf().await?.is_empty() {
        let (first, second) = (from.read_u8().await?, from.read_u8().await?);
        let mut left = match second {
            126 => from.read_u16().await?.into(),
            127 => from.read_u64().await?,
            length => length.into(),
        };
        if first & RESERVED != 0 || second & MASKED != 0 || (first & CONTROL != 0 && left > 125) {
            return Err(io::Error::other(
                "the server sent a frame that cannot be searched for secrets",
            ));
        }
        if first & CONTROL != 0 {
            let (mut payload, mut alone) = (vec![0; left as usize], Blanker::new(needles.clone()));
            from.read_exact(&mut payload).await?;
            send(to, first, &[alone.push(&payload), alone.finish()].concat()).await?;
            continue;
        }
        kind = kind.max(first & !LAST);
        loop {
            let mut piece = vec![0; left.min(64 << 10) as usize];
            from.read_exact(&mut piece).await?;
            counter.add(piece.len());
            left -= piece.len() as u64;
            let mut safe = message.push(&piece);
            let last = if left == 0 { first & LAST } else { 0 };
            safe.extend(if last == 0 { Vec::new() } else { message.finish() });
            send(to, last | std::mem::replace(&mut kind, CONTINUATION), &safe).await?;
            if left == 0 {
                break;
            }
        }
    }
    Ok(())
}

async fn send(to: &mut (impl AsyncWrite + Unpin), first: u8, payload: &[u8]) -> io::Result<()> {
    let length = match payload.len() {
        length @ ..126 => vec![length as u8],
        length @ ..0x1_0000 => [&[126], &(length as u16).to_be_bytes()[..]].concat(),
        length => [&[127], &(length as u64).to_be_bytes()[..]].concat(),
    };
    to.write_all(&[&[first], &length[..], payload].concat()).await?;
    to.flush().await
}
