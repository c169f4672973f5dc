//! `kule attach`, `wait` and `stop`: a run, from any terminal.

use std::time::Duration;

use kule_conversation::{Event, Follower, Knock, Live, Numbered, Update};
use kule_engine::{Error, Farewell, Ran, Result, Task, TurnState};
use serde_json::json;

use super::talk::Closing;
use crate::console;
use crate::context::{Context, TaskArg};
use crate::permits::Permits;
use crate::show::stream::{self, Stream};
use crate::show::style::DIM;

const TICK: Duration = Duration::from_millis(30);

/// Shows the turn from its start. Ctrl-C only leaves.
pub fn attach(typed: TaskArg, context: &Context) -> Result<u8> {
    let (engine, task) = (&context.engine, context.running_task(&typed)?);
    let none = || {
        Error::new(
            format!("task {task} has no conversation"),
            format!("`kule wait {}` waits for its commands", task.id),
        )
    };
    let turn = engine.thread(&task)?.ok_or_else(none)?.turn;
    let (open_engine, answered) = (engine.opener(), task.clone());
    let permits = Permits::start(move |request, option| {
        // With no answer here, it waits for one elsewhere.
        let _ = option.map(|option| {
            open_engine().map(|engine| {
                Knock::Answer { request, option: Some(option) }.send(&engine, &answered)
            })
        });
    })?;
    let answers = context.can_ask();
    let (mut follower, mut stream) =
        (Follower::new(task.clone(), turn.saturating_sub(1), answers), Stream::default());
    loop {
        let live = follower.next(engine, &mut |number, event| {
            if let (Event::Prompt { text, .. }, false) = (&event, context.json) {
                stream::write(&stream.prompt(text));
            }
            stream.print(&Numbered { number, event: event.clone() }, context.json);
            (!matches!(event, Event::Agent(Update::PermissionAsked(_))))
                .then(|| permits.hear(&event));
        })?;
        let Some(live) = live.filter(|live| live.is_busy) else { break };
        live.permissions
            .into_iter()
            .filter(|_| answers)
            .for_each(|permission| permits.put(permission));
    }
    conclude(context, &task, &stream.finish(context.json))
}

pub fn wait(typed: TaskArg, context: &Context) -> Result<u8> {
    conclude(context, &context.running_task(&typed)?, &[])
}

pub fn stop(typed: TaskArg, context: &Context) -> Result<u8> {
    let (engine, task) = (&context.engine, context.running_task(&typed)?);
    let was_running = kule_conversation::stop(engine, &task)?;
    let text = || match was_running {
        true => format!("stopped task {task}; its changes are kept"),
        false => format!("nothing runs in task {task}"),
    };
    context.report(|| json!({"task": task.id, "stopped": was_running}), text)
}

/// Waits for the end, and then reports and exits as `run` does.
fn conclude(context: &Context, task: &Task, unanswered: &[String]) -> Result<u8> {
    let engine = &context.engine;
    // An agent that waits for its next prompt is a run that never ends.
    while engine.is_detached(task)
        || Live::of(engine, task).map_or_else(|| engine.is_running(task), |live| live.is_busy)
    {
        std::thread::sleep(TICK);
    }
    let mut ran = Ran::default();
    ran.connections = engine.connections(task)?;
    Closing::of(task, &ran, unanswered).report(context)?;
    if let Some(Farewell { code, text }) = engine.farewell(task)? {
        console::tell(text);
        return Ok(code);
    }
    let Some(thread) = engine.thread(task)? else { return Ok(0) };
    match thread.state {
        TurnState::Done | TurnState::Cancelled => Ok(0),
        TurnState::Red => Ok(crate::NOT_GREEN),
        TurnState::Working => Err(Error::new(
            "the turn was interrupted",
            format!("the task's changes are kept; `kule chat {}` goes on", task.id),
        )),
        TurnState::Failed => {
            let mut failure = Error::new("the turn failed", "see `kule attach`");
            engine.replay(task, thread.turn, &mut |_, event| {
                if let Event::Failed { message, details, hint } = event {
                    failure = Error::new(message, hint).with_details(details);
                }
            })?;
            Err(failure)
        }
    }
}

pub fn how_to_follow(task: &Task) -> String {
    format!(
        "task {task} runs in the background\n{DIM}next:{DIM:#} kule attach {0}, kule wait {0} or kule stop {0}",
        task.id
    )
}
