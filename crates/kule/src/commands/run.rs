use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};

use kule_conversation::{
    Conversation, Event, Numbered, Outcome, Prompt, Setup, StopReason, Update, Wish,
};
use kule_engine::{Choice, Errand, Error, ErrorKind, Openings, Ran, Result, Review, Task, Which};
use parking_lot::Mutex;
use serde_json::Value;

use super::talk::{self, Closing};
use super::{commit, detach, launch};
use crate::console::{self, busy};
use crate::context::{Context, TaskArg};
use crate::permits::Permits;
use crate::relay::signals::Interruption;
use crate::show::receipt;
use crate::show::stream::Stream;
use crate::{asker, stdin};

#[derive(clap::Args)]
#[command(override_usage = "kule run [OPTIONS] [TASK] <PROMPT>")]
pub struct Args {
    /// The prompt, or `-` to read it from stdin. Before it, a task to go on in
    #[arg(required = true, value_name = "PROMPT")]
    words: Vec<String>,
    /// Commit the work if all of it passes, and the checks are green
    #[arg(long)]
    commit: bool,
    /// Return once the agent has started; `attach`, `wait` and `stop` reach it then
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    talk: talk::Args,
}

const IN_QUOTES: &str = "in quotes: kule run \"fix the failing test\"";

pub fn run(mut args: Args, context: &mut Context) -> Result<u8> {
    if args.words.len() > 2 {
        return Err(Error::new("the prompt must be one argument", format!("put it {IN_QUOTES}")));
    }
    if let Some(id) = detach::own_task() {
        return run_detached(args, TaskArg { task: Some(id) }, context);
    }
    check_words(&args.words, context)?;
    let prompt = match args.words.pop().unwrap_or_default().as_str() {
        "-" => Prompt::typed(&stdin::all()?)?,
        typed => Prompt::typed(typed)?,
    };
    let (setup, is_new) = args.talk.set_up(&TaskArg { task: args.words.pop() }, context)?;
    if args.detach {
        let code = detach::start(context, &setup.task, &prompt.text);
        let _ = (is_new && !matches!(code, Ok(0)))
            .then(|| context.engine.remove_if_unused(&setup.task));
        return code;
    }
    let label = prompt.text.clone();
    let Turn { task, ran, unanswered, outcome, interrupted } =
        turn(context, setup, prompt, args.commit)?;
    let with_next_move =
        !(args.commit && interrupted.is_none() && outcome.as_ref().is_ok_and(is_done));
    let review =
        Closing { is_new, label: &label, with_next_move, ..Closing::of(&task, &ran, &unanswered) }
            .report(context)?;
    // Or `kule run … && kule commit` would go on after Ctrl-C.
    let (outcome, Some(review), None) = (outcome?, review, interrupted) else {
        return Ok(interrupted.unwrap_or(0));
    };
    let (code, committed) = conclude(context, &review, &outcome, args.commit)?;
    committed.map(|(text, json)| context.report(|| json, || text)).transpose().map(|_| code)
}

/// Only their number tells a task from a prompt, and an agent would work on a slip at the user's cost.
fn check_words(words: &[String], Context { engine, place, .. }: &Context) -> Result<()> {
    match words {
        [id] if id.len() == 8 && engine.task(id)?.is_some() => Err(Error::new(
            format!("{id} is a task, and there is no prompt"),
            format!("add one: `kule run {id} PROMPT`; or talk with `kule chat {id}`"),
        )),
        [task, _] => {
            let hint =
                format!("`kule list` shows the tasks; put a prompt of several words {IN_QUOTES}");
            engine.named_task(task, place, &hint).map(drop)
        }
        _ => Ok(()),
    }
}

/// Nobody sees a report, so nothing counts as shown.
fn run_detached(mut args: Args, typed: TaskArg, context: &mut Context) -> Result<u8> {
    args.talk.options.name = None;
    detach::serve(context, &context.task(&typed)?, |context| {
        let (prompt, (setup, _)) =
            (Prompt::typed(&stdin::all()?)?, args.talk.set_up(&typed, context)?);
        let Turn { task, outcome, interrupted, .. } = turn(context, setup, prompt, args.commit)?;
        let outcome = outcome?;
        if let Some(code) = interrupted {
            return Ok((code, String::new()));
        }
        let (code, committed) =
            conclude(context, &context.engine.review(&task)?, &outcome, args.commit)?;
        Ok((code, committed.map(|(text, _)| text).unwrap_or_default()))
    })
}

struct Turn {
    task: Task,
    ran: Ran,
    /// The titles of the requests for permission that nobody answered.
    unanswered: Vec<String>,
    outcome: Result<Outcome>,
    /// The exit code, if a signal ended the turn.
    interrupted: Option<u8>,
}

fn turn(context: &Context, mut setup: Setup, prompt: Prompt, commits: bool) -> Result<Turn> {
    let (task, mailbox) = (setup.task.clone(), setup.mailbox.clone());
    let (notices, stage) = asker::start(context, &task.id)?;
    setup.openings.notices = Some(notices);
    let (openings, answered) = (setup.openings.clone(), mailbox.clone());
    let permits = Permits::start(move |request, option| answered.answer(request, option))?;
    let (stream, (started, start)) =
        (Arc::new(Mutex::new(Stream::default())), mpsc::sync_channel(1));
    let (json, shown, asks) = (context.json, stream.clone(), context.can_ask());
    let show = move |numbered: &Numbered| {
        if !matches!(numbered.event, Event::Prompt { .. }) {
            let _ = started.try_send(());
        }
        shown.lock().print(numbered, json);
        match &numbered.event {
            event if asks => permits.hear(event),
            Event::Agent(Update::PermissionAsked(_)) if !json => console::tell(
                "kule: the agent asks for a permission; answer it in the app, or with `kule attach`",
            ),
            _ => {}
        }
    };
    // Whoever follows it sees it busy from the start.
    let outcome = mailbox.request(Wish::Prompt(prompt));
    mailbox.close();
    let interruption = Interruption::catch(move || mailbox.cancel())?;
    let conversation = Conversation::start(&context.engine, Setup { asks, ..setup }, show)?;
    let _ = busy(launch::STARTING, || start.recv());
    let (ran, outcome) = (conversation.finish(), outcome());
    let interrupted = interruption.exit_code();
    drop(interruption);
    let unanswered = stream.lock().finish(json);
    let mut outcome = ran.failure(&task).map_or(outcome, Err);
    if commits && interrupted.is_none() && outcome.as_ref().is_ok_and(is_done) {
        outcome = busy("checking", || get_ready(context, &task, &openings)).and(outcome);
    }
    stage.is_over.store(true, SeqCst);
    Ok(Turn { task, ran, unanswered, outcome, interrupted })
}

fn is_done(outcome: &Outcome) -> bool {
    outcome.reason == StopReason::EndTurn && !outcome.is_red
}

/// The exit code, and the commit as text and as JSON, if there was one.
fn conclude(
    context: &Context,
    review: &Review,
    outcome: &Outcome,
    commits: bool,
) -> Result<(u8, Option<(String, Value)>)> {
    if outcome.is_red {
        Ok((crate::NOT_GREEN, None))
    } else if commits && !is_done(outcome) {
        let hint = format!("look with `kule diff {}`", review.task.id);
        Err(Error::new("the turn did not end by itself, so nothing was applied", hint)
            .of_kind(ErrorKind::Held))
    } else {
        Ok((0, commits.then(|| commit_all(context, review)).transpose()?))
    }
}

/// The checks may not have run: the changes can be from an earlier turn, or from the hook.
fn get_ready(context: &Context, task: &Task, openings: &Openings) -> Result<()> {
    let errand = Errand { openings, is_cancelled: &|| false };
    context.engine.before_commit(task, errand)?;
    context.engine.verify(task, Which::Due, errand, &mut |_| {}).map(drop)
}

fn commit_all(context: &Context, review: &Review) -> Result<(String, Value)> {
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
    let mut json = receipt::json_or_none(receipt.as_ref(), &review.task);
    json["type"] = "commit".into();
    Ok((commit::text(&chosen, receipt.as_ref()), json))
}
