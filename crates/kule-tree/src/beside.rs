//! A second thread that wakes now and then, for as long as some work lasts.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// What the second thread knows of the work.
pub struct Work(Receiver<()>);

/// The work lasts until this is dropped, which waits for the thread.
pub struct Beside(Option<(Sender<()>, JoinHandle<()>)>);

impl Work {
    /// Sleeps this long and returns true, or returns false as soon as the work is over.
    pub fn outlasts(&self, pause: Duration) -> bool {
        self.0.recv_timeout(pause) == Err(RecvTimeoutError::Timeout)
    }
}

impl Beside {
    pub fn start(follow: impl FnOnce(Work) + Send + 'static) -> io::Result<Self> {
        let (working, over) = mpsc::channel();
        Ok(Self(Some((working, thread::Builder::new().spawn(|| follow(Work(over)))?))))
    }

    /// Does `work` on this thread. `follow` may borrow, since it has ended on return.
    pub fn during<T>(follow: impl FnOnce(Work) + Send, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let (_working, over) = mpsc::channel();
            scope.spawn(|| follow(Work(over)));
            work()
        })
    }
}

impl Drop for Beside {
    fn drop(&mut self) {
        if let Some((working, thread)) = self.0.take() {
            drop(working);
            let _ = thread.join();
        }
    }
}
