//! A socket whose connections each get a thread.

use std::io::{self, PipeWriter};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

/// Dropping it closes the socket.
pub(crate) struct Listening(Option<(PipeWriter, JoinHandle<()>)>);

/// Past this, a connection is closed at once.
const MAX_CONNECTIONS: usize = 32;

impl Listening {
    pub fn start(
        listener: UnixListener,
        serve: impl Fn(UnixStream) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let ((closing, closer), serve) = (io::pipe()?, Arc::new(serve));
        let accept = move || loop {
            let mut ready =
                [PollFd::new(&closing, PollFlags::IN), PollFd::new(&listener, PollFlags::IN)];
            if retry_on_intr(|| poll(&mut ready, None)).is_err() || !ready[0].revents().is_empty() {
                return;
            }
            if let Ok((stream, _)) = listener.accept()
                && Arc::strong_count(&serve) <= MAX_CONNECTIONS
            {
                let serve = serve.clone();
                let _ = thread::Builder::new().spawn(move || serve(stream));
            }
        };
        Ok(Self(Some((closer, thread::Builder::new().spawn(accept)?))))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.0.take().map(|(closer, thread)| (drop(closer), thread.join()));
    }
}
