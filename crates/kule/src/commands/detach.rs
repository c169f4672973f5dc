//! `run --detach`: the same command again, in a process that no terminal holds.
//!
//! It keeps the caller's environment, so the run has the keys and tools that the user meant.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use kule_conversation::{Event, Follower};
use kule_engine::{Error, Farewell, Result, Task};
use serde_json::json;

use crate::console;
use crate::context::Context;

/// Names the task, for the process that is detached.
const VARIABLE: &str = "KULE_DETACHED";

/// The task of this process, if it is a detached run.
pub fn own_task() -> Option<String> {
    std::env::var(VARIABLE).ok()
}

/// Returns once the agent has started, so that a bad start is an error here.
pub fn start(context: &Context, task: &Task, prompt: &str) -> Result<u8> {
    let engine = &context.engine;
    drop(kule_conversation::claim(engine, task)?);
    let mut follower = Follower::new(task.clone(), engine.last_event(task)?, false);
    let mut command = kule_daemon::in_own_session();
    command.args(std::env::args_os().skip(1)).env(VARIABLE, &task.id);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let _ = child.stdin.take().map(|mut input| input.write_all(prompt.as_bytes()));
    let mut has_started = false;
    loop {
        let has_ended = child.try_wait()?.is_some();
        follower
            .next(engine, &mut |_, event| has_started |= matches!(event, Event::Opened { .. }))?;
        if has_started {
            return context
                .report(|| json!({"id": task.id}), || super::attend::how_to_follow(task));
        } else if has_ended {
            let silent = || Error::new("the run ended as it started", "run it without --detach");
            let Farewell { code, text } = engine.farewell(task)?.ok_or_else(silent)?;
            console::tell(text);
            return Ok(code);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Does the work of a detached run, and leaves its outcome for `wait`.
pub fn serve(
    context: &mut Context,
    task: &Task,
    work: impl FnOnce(&mut Context) -> Result<(u8, String)>,
) -> Result<u8> {
    let detached = context.engine.detach(task)?;
    let (code, text) = work(context).unwrap_or_else(|error| {
        (crate::exit_code(&error, crate::FAILED), console::complaint(&error))
    });
    context.engine.bid_farewell(task, detached, &Farewell { code, text }).map(|()| code)
}
