//! Moves bytes one way.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, tcp};

use crate::gate::Counter;

const BUFFER: usize = 32 << 10;

/// One direction of a stream.
pub(super) trait Half: Unpin {
    /// The socket, if its bytes are the stream's own.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    fn socket(&self) -> Option<&TcpStream> {
        None
    }
}

impl Half for tcp::ReadHalf<'_> {
    fn socket(&self) -> Option<&TcpStream> {
        Some(self.as_ref())
    }
}

impl Half for tcp::WriteHalf<'_> {
    fn socket(&self) -> Option<&TcpStream> {
        Some(self.as_ref())
    }
}

impl<T> Half for tokio::io::ReadHalf<T> {}
impl<T> Half for tokio::io::WriteHalf<T> {}

/// Until `from` ends.
pub(super) async fn pump(
    from: &mut (impl AsyncRead + Half),
    to: &mut (impl AsyncWrite + Half),
    counter: &Counter,
) -> io::Result<()> {
    while step(from, to, counter).await? > 0 {}
    Ok(())
}

pub(super) async fn send(
    to: &mut (impl AsyncWrite + Half),
    bytes: &[u8],
    counter: &Counter,
) -> io::Result<()> {
    counter.add(bytes.len());
    to.write_all(bytes).await?;
    to.flush().await
}

async fn step(
    from: &mut (impl AsyncRead + Half),
    to: &mut (impl AsyncWrite + Half),
    counter: &Counter,
) -> io::Result<usize> {
    #[cfg(target_os = "linux")]
    if let (Some(from), Some(to)) = (from.socket(), to.socket())
        && let Some(moved) = super::splice::step(from, to, counter).await?
    {
        return Ok(moved);
    }
    let mut buffer = Vec::with_capacity(BUFFER);
    from.read_buf(&mut buffer).await?;
    send(to, &buffer, counter).await?;
    Ok(buffer.len())
}
