//! Taking a conversation from the process that holds it, or ending it there.

use std::io::Read;
use std::time::{Duration, Instant};

use kule_engine::{Engine, Error, Result, Task, Transcript};

use crate::{Knock, Mailbox};

/// How long an owner gets to end its agent.
const HANDOVER: Duration = Duration::from_secs(8);
const TICK: Duration = Duration::from_millis(10);

/// Ends a task's conversation, whoever holds it, and all else that runs there. Says whether anything did.
pub fn stop(engine: &Engine, task: &Task) -> Result<bool> {
    let (was_held, deadline) =
        (Knock::Stop.send(engine, task).is_some(), Instant::now() + HANDOVER);
    while was_held && engine.knock(task).is_some() && Instant::now() < deadline {
        std::thread::sleep(TICK);
    }
    let is_running = engine.is_running(task);
    is_running.then(|| engine.end_runs(task)).transpose()?;
    Ok(was_held || is_running)
}

/// Fails unless this process could hold the task's conversation now.
pub fn claim(engine: &Engine, task: &Task) -> Result<Transcript> {
    take_over(engine, task, Mailbox::default())
}

pub(crate) fn take_over(engine: &Engine, task: &Task, mailbox: Mailbox) -> Result<Transcript> {
    let (deadline, mut is_coming) = (Instant::now() + HANDOVER, None);
    loop {
        let mailbox = mailbox.clone();
        if let Some(transcript) = engine.own_transcript(task, move || mailbox.touch())? {
            return Ok(transcript);
        }
        // An owner that does not answer is just starting, or just ending.
        let mut answer = [0];
        is_coming = is_coming.or_else(|| {
            Knock::Release.send(engine, task)?.read_exact(&mut answer).ok().map(|()| answer == [1])
        });
        if is_coming == Some(false) || Instant::now() > deadline {
            let hint = format!(
                "`kule attach {0}` follows it, `kule stop {0}` ends it, and `kule new --from {0}` forks the task",
                task.id
            );
            return Err(Error::new(format!("task {task} is in a conversation already"), hint));
        }
        std::thread::sleep(TICK);
    }
}
