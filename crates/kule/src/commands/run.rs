use std::io::Read;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};

use kule_conversation::{Conversation, Event, Numbered, Outcome, Prompt, Setup, StopReason, Wish};
use kule_engine::{Choice, Errand, Error, ErrorKind, Openings, Result, Review, Task, Which};
use parking_lot::Mutex;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::talk::{self, Closing};
use super::{commit, launch};
use crate::asker;
use crate::console::{self, busy};
use crate::context::{Context, TaskArg};
use crate::permits::Permits;
use crate::relay::signals;
use crate::show::receipt;
use crate::show::stream::Stream;

#[derive(clap::Args)]
#[command(override_usage = "kule run [OPTIONS] [TASK] <PROMPT>")]
pub struct Args {
    /// The prompt, or `-` to read it from stdin. Before it, a task to go on in
    #[arg(required = true, value_name = "PROMPT")]
    words: Vec<String>,
    /// Commit the work if all of it passes, and the checks are green
    #[arg(long)]
    commit: bool,
    #[command(flatten)]
    talk: talk::Args,
}

pub fn run(mut args: Args, context: &mut Context) -> Result<u8> {
    if args.words.len() > 2 {
        return Err(Error::new(
            "the prompt must be one argument",
            "put it in quotes: kule run \"fix the failing test\"",
        ));
    }
    let prompt = read_prompt(&args.words.pop().unwrap_or_default())?;
    let (mut setup, is_new) = args.talk.set_up(&TaskArg { task: args.words.pop() }, context)?;
    let (task, label) = (setup.task.clone(), prompt.text.clone());
    let (notices, stage) = asker::start(context, &task.id)?;
    setup.openings.notices = Some(notices);
    let openings = setup.openings.clone();

    let mailbox = setup.mailbox.clone();
    let (permits, stream) =
        (Permits::start(mailbox.clone())?, Arc::new(Mutex::new(Stream::default())));
    let (started, start) = mpsc::sync_channel(1);
    let (json, shown) = (context.json, stream.clone());
    let show = move |numbered: &Numbered| {
        if !matches!(numbered.event, Event::Prompt { .. }) {
            let _ = started.try_send(());
        }
        shown.lock().print(numbered, json);
        permits.hear(&numbered.event);
    };
    let asks = console::is_attended() && !json;
    let conversation = Conversation::start(&context.engine, Setup { asks, ..setup }, show)?;

    let outcome = mailbox.request(Wish::Prompt(prompt));
    mailbox.close();
    let catching = signals::catch(&[SIGINT, SIGTERM, SIGHUP], move |_| mailbox.cancel())?;
    let _ = busy(launch::STARTING, || start.recv());
    let (ran, outcome) = (conversation.finish(), outcome());
    drop(catching);
    let unanswered = stream.lock().finish(json);

    let mut outcome = ran.failure(&task).map_or(outcome, Err);
    let commits = args.commit
        && matches!(outcome, Ok(Outcome { reason: StopReason::EndTurn, is_red: false, .. }));
    if commits {
        outcome = busy("checking", || get_ready(context, &task, &openings)).and(outcome);
    }
    stage.is_over.store(true, SeqCst);
    let closing = Closing {
        task: &task,
        ran: &ran,
        is_new,
        label: &label,
        unanswered: &unanswered,
        with_next_move: !(commits && outcome.is_ok()),
    };
    match (closing.report(context)?, outcome?) {
        (Some(review), _) if commits => commit_all(context, &review),
        (_, Outcome { is_red: true, .. }) => Ok(crate::NOT_GREEN),
        _ if args.commit => Err(Error::new(
            "the turn did not end by itself, so nothing was applied",
            format!("look with `kule diff {}`", task.id),
        )
        .of_kind(ErrorKind::Held)),
        _ => Ok(0),
    }
}

/// The checks may not have run: the changes can be from an earlier turn, or from the hook.
fn get_ready(context: &Context, task: &Task, openings: &Openings) -> Result<()> {
    let errand = Errand { openings, is_cancelled: &|| false };
    context.engine.before_commit(task, errand)?;
    context.engine.verify(task, Which::Due, errand, &mut |_| {}).map(drop)
}

fn commit_all(context: &Context, review: &Review) -> Result<u8> {
    let (engine, id) = (&context.engine, &review.task.id);
    let verification = engine.verification(review)?;
    if verification.is_stale || !verification.is_green() {
        let error = Error::new(
            "the checks are not green, so nothing was applied",
            format!("`kule verify {id}` shows why"),
        );
        return Err(error.of_kind(ErrorKind::NotGreen));
    }
    let chosen = engine.choose(review, &Choice::of(0..review.effects.len())).map_err(|held| {
        Error { hint: format!("kule diff {id}, then kule commit {id} --approve"), ..held }
    })?;
    let receipt = busy("committing", || engine.commit(&chosen))?;
    let json = || {
        let mut json = receipt::json_or_none(receipt.as_ref(), &review.task);
        json["type"] = "commit".into();
        json
    };
    context.report(json, || commit::text(&chosen, receipt.as_ref()))
}

fn read_prompt(typed: &str) -> Result<Prompt> {
    if typed != "-" {
        return Prompt::typed(typed);
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(Prompt::MAX as u64 + 1).read_to_end(&mut bytes)?;
    Prompt::check_size(bytes.len())?;
    let unreadable =
        |error| Error::new(format!("cannot read the prompt: {error}"), "send it as UTF-8 text");
    Prompt::typed(str::from_utf8(&bytes).map_err(unreadable)?)
}
