use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::net::{TcpStream, lookup_host};

use crate::refusal::Refusal;
use crate::target::Target;

/// How long one address has before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) async fn resolve(target: &Target) -> Result<Vec<SocketAddr>, Refusal> {
    // RFC 6761 says what this name means.
    if target.host.as_str() == "localhost" {
        return Ok(vec![
            (Ipv4Addr::LOCALHOST, target.port).into(),
            (Ipv6Addr::LOCALHOST, target.port).into(),
        ]);
    }
    let found = lookup_host((target.host.as_str(), target.port)).await;
    let failed = |error| Refusal::failed(&format!("cannot resolve {}", target.host), &error);
    Ok(found.map_err(failed)?.collect())
}

pub(super) async fn connect(
    target: &Target,
    addresses: Vec<SocketAddr>,
) -> Result<TcpStream, Refusal> {
    let stream = match addresses[..] {
        [only] => TcpStream::connect(only).await,
        _ => race(addresses).await,
    };
    stream
        .and_then(|stream| stream.set_nodelay(true).map(|()| stream))
        .map_err(|error| Refusal::failed(&format!("cannot connect to {target}"), &error))
}

/// The first address to answer, so that a network with broken IPv6 costs little.
async fn race(mut addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let is_v6_first = addresses.first().is_some_and(SocketAddr::is_ipv6);
    if let Some(other_family) = addresses.iter().position(|a| a.is_ipv6() != is_v6_first) {
        addresses[1..=other_family].rotate_right(1);
    }
    let mut waiting = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut last_error = io::ErrorKind::AddrNotAvailable.into();
    loop {
        if let Some(address) = waiting.next() {
            attempts.push(TcpStream::connect(address));
        }
        tokio::select! {
            attempt = attempts.next() => match attempt {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => last_error = error,
                None => return Err(last_error),
            },
            () = tokio::time::sleep(HEAD_START), if waiting.len() > 0 => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    #[tokio::test]
    async fn a_dead_address_gives_way_to_the_next() {
        let not_listening = TcpSocket::new_v4().unwrap();
        not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listening = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (dead, live) = (not_listening.local_addr().unwrap(), listening.local_addr().unwrap());
        assert_eq!(race(vec![dead, live]).await.unwrap().peer_addr().unwrap(), live);
        let error = race(vec![dead, dead]).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
    }
}
