//! A task's server, on the host's loopback and nowhere else.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use kule_sandbox::{HAS_NAMESPACES, Socket};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use crate::protocol::Answer;
use crate::server::Shared;
use crate::{KeeperError, Port};

/// Dropping the last of these for a port closes it, with its connections.
pub(crate) struct Published {
    pub port: Port,
    /// `None` where the loopback is the host's, and the task listens there itself.
    serving: Option<JoinHandle<io::Result<()>>>,
}

impl Shared {
    /// A port that is published already stays where it is.
    pub fn publish(self: &Arc<Self>, wanted: Port) -> Answer<Arc<Published>> {
        let mut published = self.published.lock();
        published.retain(|port| port.strong_count() > 0);
        let fits = |open: &Arc<Published>| {
            open.port.inside == wanted.inside
                && wanted.outside.is_none_or(|outside| open.port.outside == Some(outside))
        };
        if let Some(open) = published.iter().filter_map(std::sync::Weak::upgrade).find(fits) {
            return Ok(open);
        }
        if !HAS_NAMESPACES {
            let open = Arc::new(Published { port: as_it_is(wanted)?, serving: None });
            published.push(Arc::downgrade(&open));
            return Ok(open);
        }
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = wanted
            .outside
            .map_or_else(|| bind(wanted.inside).or_else(|_| bind(0)), bind)
            .map_err(|error| {
                KeeperError::new(
                    format!(
                        "cannot publish on port {}: {error}",
                        wanted.outside.unwrap_or(wanted.inside)
                    ),
                    "choose another port, or leave it out and Kule chooses one",
                )
            })?;
        let port = Port { outside: Some(listener.local_addr()?.port()), ..wanted };
        let open = Arc::new(Published {
            port,
            serving: Some(self.runtime()?.spawn(serve(self.clone(), listener, port.inside))),
        });
        published.push(Arc::downgrade(&open));
        Ok(open)
    }
}

/// The port must be free, or the task could connect to what the user has there.
fn as_it_is(Port { inside, outside }: Port) -> Answer<Port> {
    let is_taken = |address: IpAddr| std::net::TcpStream::connect((address, inside)).is_ok();
    let why = if outside.is_some_and(|outside| outside != inside) {
        "on macOS it keeps its number"
    } else if is_taken(Ipv4Addr::LOCALHOST.into()) || is_taken(Ipv6Addr::LOCALHOST.into()) {
        "another program has it"
    } else {
        return Ok(Port { inside, outside: Some(inside) });
    };
    Err(KeeperError::new(
        format!("cannot publish port {inside}: {why}"),
        "have the server listen on a free port, and publish that",
    ))
}

async fn serve(shared: Arc<Shared>, listener: TcpListener, port: u16) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, mut connections) =
        (tokio::net::TcpListener::from_std(listener)?, JoinSet::new());
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(connections.spawn(carry(shared.clone(), client, port))),
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn carry(shared: Arc<Shared>, mut client: TcpStream, port: u16) -> io::Result<()> {
    // A server on `localhost` may have taken either address.
    let mut server = match dial(&shared, Ipv4Addr::LOCALHOST.into(), port).await {
        Ok(server) => server,
        Err(_) => dial(&shared, Ipv6Addr::LOCALHOST.into(), port).await?,
    };
    client.set_nodelay(true).and_then(|()| server.set_nodelay(true))?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn dial(shared: &Shared, address: IpAddr, port: u16) -> io::Result<TcpStream> {
    let socket =
        std::net::TcpStream::from(shared.socket(Socket::Unconnected { is_v6: address.is_ipv6() })?);
    socket.set_nonblocking(true)?;
    TcpSocket::from_std_stream(socket).connect(SocketAddr::new(address, port)).await
}

impl Drop for Published {
    fn drop(&mut self) {
        self.serving.iter().for_each(JoinHandle::abort);
    }
}
