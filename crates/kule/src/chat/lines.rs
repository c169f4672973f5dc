//! A conversation without a terminal: each line of the input is a prompt, or one of Kule's commands.

use std::sync::Arc;

use kule_conversation::{Conversation, Mailbox, Prompt, Setup, StopReason, Wish};
use kule_engine::{Errand, Openings, Result};
use parking_lot::Mutex;
use serde_json::json;

use super::Ending;
use crate::context::Context;
use crate::show::stream::Stream;
use crate::slash::{self, Slash};
use crate::{asker, stdin};

pub fn by_lines(context: &Context, mut setup: Setup) -> Result<Ending> {
    setup.openings.notices = Some(asker::start(context, &setup.task.id)?.0);
    let (slash, openings) = (Slash::new(setup.task.clone()), setup.openings.clone());
    let (stream, json) = (Arc::new(Mutex::new(Stream::default())), context.json);
    let shown = stream.clone();
    let conversation = Conversation::start(&context.engine, setup, move |numbered| {
        shown.lock().print(numbered, json)
    })?;
    let outcome = serve(context, conversation.mailbox(), slash, &openings);
    let ran = conversation.finish();
    let unanswered = stream.lock().finish(json);
    Ok(Ending { ran, unanswered, outcome })
}

/// Stops at the first error.
fn serve(
    context: &Context,
    mailbox: &Mailbox,
    mut slash: Slash,
    openings: &Openings,
) -> Result<u8> {
    let mut code = 0;
    while let line = stdin::line()?
        && !line.is_empty()
    {
        match slash::split(line.trim_start_matches('\u{feff}')) {
            Some(("quit" | "exit", "")) => break,
            Some(command) if slash::is_own(command.0) => {
                let text = slash.run(
                    &context.engine,
                    command,
                    Errand { openings, is_cancelled: &|| false },
                )?;
                let plain = || anstream::adapter::strip_str(&text).to_string();
                context.report(
                    || json!({"type": "command", "name": command.0, "text": plain()}),
                    || text.clone(),
                )?;
            }
            _ if line.trim().is_empty() => {}
            _ => {
                let outcome = mailbox.request(Wish::Prompt(Prompt::typed(&line)?))()?;
                code = if outcome.is_red && outcome.reason == StopReason::EndTurn {
                    crate::NOT_GREEN
                } else {
                    0
                };
            }
        }
    }
    Ok(code)
}
