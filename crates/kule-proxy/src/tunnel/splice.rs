//! Moves bytes between sockets inside the kernel.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use parking_lot::{Mutex, MutexGuard};
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with};
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::gate::Counter;

// Past 64 MiB of pipes, the kernel shrinks every new pipe of this user's, in any program.
const PIPE_SIZE: usize = 512 << 10;
const MAX_PIPES: usize = 8;

// A tunnel borrows a pipe only while it has bytes in flight, so an idle one costs no descriptors.
static LOANS: Semaphore = Semaphore::const_new(MAX_PIPES);
static EMPTY_PIPES: Mutex<Vec<Pipe>> = Mutex::new(Vec::new());

struct Pipe {
    reader: OwnedFd,
    writer: OwnedFd,
}

/// Moves what `from` has next. `None` if there is no pipe to be had.
pub(super) async fn step(
    from: &TcpStream,
    to: &TcpStream,
    counter: &Counter,
) -> io::Result<Option<usize>> {
    let Some((pipe, _loan, length)) = from.async_io(Interest::READABLE, || fill(from)).await?
    else {
        return Ok(None);
    };
    counter.add(length);
    let mut left = length;
    while left > 0 {
        left -= to.async_io(Interest::WRITABLE, || splice(&pipe.reader, to, left)).await?;
    }
    // Any other way out closes the pipe, so one tunnel's bytes never reach another.
    empty_pipes().push(pipe);
    Ok(Some(length))
}

fn fill(from: &TcpStream) -> io::Result<Option<(Pipe, SemaphorePermit<'static>, usize)>> {
    let Ok(loan) = LOANS.try_acquire() else { return Ok(None) };
    let spare = empty_pipes().pop();
    let Some(pipe) = spare.or_else(new_pipe) else { return Ok(None) };
    match splice(from, &pipe.writer, PIPE_SIZE) {
        Ok(length) => Ok(Some((pipe, loan, length))),
        Err(error) => {
            empty_pipes().push(pipe);
            Err(error)
        }
    }
}

fn new_pipe() -> Option<Pipe> {
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).ok()?;
    // A pipe of the default size works too, more slowly.
    let _ = fcntl_setpipe_size(&writer, PIPE_SIZE);
    Some(Pipe { reader, writer })
}

fn splice(from: impl AsFd, to: impl AsFd, length: usize) -> io::Result<usize> {
    Ok(rustix::pipe::splice(from, None, to, None, length, SpliceFlags::NONBLOCK)?)
}

fn empty_pipes() -> MutexGuard<'static, Vec<Pipe>> {
    EMPTY_PIPES.lock()
}
