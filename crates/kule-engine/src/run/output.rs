//! Runs whose output goes to nobody. It is drained, so that they never block, and the end is kept.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::thread::JoinHandle;
use std::time::Duration;

use kule_sandbox::{Exit, Mount, Order, Stream};
use kule_tree::{Beside, Work};

use super::{Launch, News, Openings, Ran};
use crate::{Engine, Result, Task, escape};

const KEPT_BYTES: usize = 8 << 10;
const TICK: Duration = Duration::from_millis(50);

pub struct Tail(JoinHandle<Vec<u8>>);

pub(crate) struct Unattended<'a> {
    pub argv: Vec<OsString>,
    pub openings: Openings,
    pub mounts: Vec<Mount>,
    /// Its stdout is read, so its stderr must not mix with that.
    pub keeps_apart: bool,
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

pub(crate) struct Captured {
    pub exit: Exit,
    pub ran: Ran,
    pub output: Tail,
    /// Empty unless it was kept apart.
    pub complaints: Tail,
}

impl Engine {
    /// Runs at the top of the workspace, and waits.
    pub(crate) fn capture(&self, task: &Task, run: Unattended<'_>) -> Result<Captured> {
        let Unattended { argv, openings, mounts, keeps_apart, is_cancelled } = run;
        let ((output, stdout), (complaints, apart)) = (io::pipe()?, io::pipe()?);
        let stderr = if keeps_apart { apart } else { stdout.try_clone()? };
        let launch = Launch {
            argv,
            cwd: task.workspace.clone(),
            stdio: [Stream::Null, Stream::Passed, Stream::Passed],
            streams: vec![stdout.into(), stderr.into()],
            agent: None,
            openings,
            open_files: None,
        };
        let (output, complaints) = (Tail::follow(output)?, Tail::follow(complaints)?);
        let running = self.start_with(task, launch, mounts)?;
        let order = running.remote();
        let heed_cancel = move |work: Work| {
            while work.outlasts(TICK) {
                if is_cancelled() {
                    order(Order::Kill);
                }
            }
        };
        let exit = Beside::during(heed_cancel, || {
            loop {
                if let News::Ended(exit) = running.wait()? {
                    return Result::Ok(exit);
                }
            }
        })?;
        Ok(Captured { exit, ran: self.finish(task, running, Some(exit)), output, complaints })
    }
}

impl Tail {
    pub fn follow(mut stream: PipeReader) -> io::Result<Self> {
        let drain = move || {
            let (mut tail, mut chunk) = (Vec::new(), vec![0; 64 << 10]);
            while let Ok(length @ 1..) = stream.read(&mut chunk) {
                tail.extend(&chunk[..length]);
                tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
            }
            tail
        };
        std::thread::Builder::new().spawn(drain).map(Self)
    }

    /// Waits until the run has ended.
    pub fn lines(self, most: usize) -> Vec<String> {
        last_lines(&self.0.join().unwrap_or_default(), most)
    }
}

/// The end of a program's output, safe to print.
pub(super) fn last_lines(output: &[u8], most: usize) -> Vec<String> {
    let lines = output.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    let lines: Vec<&[u8]> = lines.filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(most)..].iter().map(escape).collect()
}
