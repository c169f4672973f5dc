//! Messages and descriptors between Kule's own processes.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Debug)]
pub struct Channel(UnixStream);

const MAX_FDS: usize = 8;
const MAX_MESSAGE: usize = 64 << 20;
#[cfg(target_os = "linux")]
const FLAGS: (SendFlags, RecvFlags) = (SendFlags::NOSIGNAL, RecvFlags::CMSG_CLOEXEC);
#[cfg(target_os = "macos")]
const FLAGS: (SendFlags, RecvFlags) = (SendFlags::empty(), RecvFlags::empty());

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        UnixStream::pair().map(|(one, other)| (Self(one), Self(other)))
    }

    pub fn send(&self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut frame = vec![0; 4];
        postcard::to_extend(message, &mut frame).map_err(io::Error::other)?;
        let length = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&length.to_ne_bytes());
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
            return Err(io::Error::other("too many descriptors in one message"));
        }
        let mut rest = &frame[..];
        while !rest.is_empty() {
            let sent = retry_on_intr(|| {
                rustix::net::sendmsg(self, &[IoSlice::new(rest)], &mut control, FLAGS.0)
            })?;
            rest = &rest[sent..];
            control.clear();
        }
        Ok(())
    }

    /// Waits for a message. `None` means that the other side has gone.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut header = [0; 4];
        let read = match retry_on_intr(|| {
            rustix::net::recvmsg(self, &mut [IoSliceMut::new(&mut header)], &mut control, FLAGS.1)
        }) {
            Ok(received) if received.bytes > 0 => received.bytes,
            Ok(_) | Err(rustix::io::Errno::CONNRESET) => return Ok(None),
            Err(errno) => return Err(errno.into()),
        };
        let mut fds = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                fds.extend(rights);
            }
        }
        if cfg!(target_os = "macos") {
            fds.iter().try_for_each(|fd| fcntl_setfd(fd, FdFlags::CLOEXEC))?;
        }
        (&self.0).read_exact(&mut header[read..])?;
        let length = u32::from_ne_bytes(header) as usize;
        if length > MAX_MESSAGE {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "a message is over the limit of 64 MiB",
            ));
        }
        let mut body = vec![0; length];
        (&self.0).read_exact(&mut body)?;
        let message = postcard::from_bytes(&body)
            .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        Ok(Some((message, fds)))
    }

    /// macOS can empty a socket that its sender closes while it is on its way. So there the sender waits.
    pub fn await_receipt(&self) -> io::Result<()> {
        if cfg!(target_os = "macos") {
            self.receive::<()>()?.ok_or(ErrorKind::BrokenPipe)?;
        }
        Ok(())
    }

    pub fn give_receipt(&self) {
        if cfg!(target_os = "macos") {
            let _ = self.send(&(), &[]);
        }
    }

    /// Tells the other side that nothing more will be sent.
    pub fn finish(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

pub fn borrow_all(fds: &[OwnedFd]) -> Vec<BorrowedFd<'_>> {
    fds.iter().map(AsFd::as_fd).collect()
}

impl<T: Into<OwnedFd>> From<T> for Channel {
    fn from(socket: T) -> Self {
        Self(socket.into().into())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
