//! Draining an agent's stderr, so that it never blocks, and keeping the end for an error.

use std::io::{self, PipeReader, Read};
use std::thread::JoinHandle;

use kule_engine::last_lines;

const KEPT_BYTES: usize = 4 << 10;
const KEPT_LINES: usize = 10;

pub(crate) struct Tail(JoinHandle<Vec<u8>>);

impl Tail {
    pub fn follow(mut stderr: PipeReader) -> io::Result<Self> {
        let drain = move || {
            let (mut tail, mut chunk) = (Vec::new(), vec![0; 64 << 10]);
            while let Ok(length @ 1..) = stderr.read(&mut chunk) {
                tail.extend(&chunk[..length]);
                tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
            }
            tail
        };
        std::thread::Builder::new().spawn(drain).map(Self)
    }

    /// The last lines, safe to print. Waits until the agent has ended.
    pub fn lines(self) -> Vec<String> {
        last_lines(&self.0.join().unwrap_or_default(), KEPT_LINES)
    }
}
