use std::io::Read;
use std::sync::atomic::Ordering::SeqCst;

use kule_conversation::{Choices, Conversation, Ending, Numbered, Opened};
use kule_engine::{Agent, Error, Face, Openings, Result, Task};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::launch::{self, Options, Written};
use crate::asker;
use crate::console::{self, busy};
use crate::context::{Context, TaskArg};
use crate::permits::Permits;
use crate::relay::signals;
use crate::show::ending;
use crate::show::stream::Stream;

#[derive(clap::Args)]
#[command(override_usage = "kule run [OPTIONS] [TASK] <PROMPT>")]
pub struct Args {
    /// The prompt, or `-` to read it from stdin. Before it, a task to go on in
    #[arg(required = true, value_name = "PROMPT")]
    words: Vec<String>,
    /// The agent to run [default: the task's own, else claude-code]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// One of the models that the agent offers
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// One of its modes [default: the one that asks for no permissions]
    #[arg(long, value_name = "NAME")]
    mode: Option<String>,
    /// One of its levels of reasoning
    #[arg(long, value_name = "NAME")]
    effort: Option<String>,
    /// Tell the agent of failing checks at most this often [default: 3]
    #[arg(long, value_name = "NUMBER")]
    follow_ups: Option<u32>,
    #[command(flatten)]
    options: Options,
}

/// An ACP message may have 64 MiB, and JSON can spell a byte with six.
const MAX_PROMPT: u64 = 8 << 20;

pub fn run(mut args: Args, context: &mut Context) -> Result<u8> {
    if args.words.len() > 2 {
        return Err(Error::new(
            "the prompt must be one argument",
            "put it in quotes: kule run \"fix the failing test\"",
        ));
    }
    let prompt = read_prompt(args.words.pop().unwrap_or_default())?;
    let openings = args.options.openings(&context.place)?;
    let follow_ups = args.follow_ups.map_or_else(|| context.engine.usual_follow_ups(), Ok)?;
    let (agent, task, is_new) = agent_and_task(&mut args, context)?;
    let choices = Choices { model: args.model, mode: args.mode, effort: args.effort };

    let (engine, cwd) = (&context.engine, context.place.within(&task.workspace).to_owned());
    let (notices, stage) = asker::start(context, &task.id)?;
    let openings = Openings { notices: Some(notices), ..openings };
    let conversation = busy(launch::STARTING, || {
        Conversation::start(engine, &task, agent, cwd, openings, context.open_files)
    })
    .inspect_err(|_| {
        let _ = is_new.then(|| engine.remove_if_unused(&task));
    })?;
    let conversation =
        conversation.asking(console::is_attended() && !context.json).following_up(follow_ups);
    let (remote, permits) = (conversation.remote(), Permits::start(conversation.remote())?);
    let catching = signals::catch(&[SIGINT, SIGTERM, SIGHUP], move |_| remote.cancel())?;
    let mut stream = Stream::default();
    let mut show = |event: &Numbered| {
        if context.json {
            drop(console::print_json(event))
        } else {
            stream.show(&event.event)
        }
        permits.hear(&event.event);
    };
    let Ending { outcome, ran, is_red } = conversation.only_turn(&prompt, &choices, &mut show);
    stage.is_over.store(true, SeqCst);
    drop(catching);

    if !context.json {
        console::tell(ending::sandbox(&ran, true, false));
    }
    let outcome = ending::exceeded(&task, &ran).map_or(outcome, Err);
    if ran.has_filled_disk() {
        return outcome.map(|_| 0);
    }
    let (review, _) = busy("looking for changes", || engine.review_after(&task, &prompt))?;
    launch::report(context, &review, &ran, true, |written| match written {
        Written::Text(text) => console::print(format!("\n{text}")),
        Written::Json(mut json) => {
            json["type"] = "report".into();
            console::print_json(&json)
        }
    })?;
    outcome.map(|_| if is_red { crate::NOT_GREEN } else { 0 })
}

/// Also says whether the task was made just for this. Each agent has a task of its own.
fn agent_and_task(args: &mut Args, context: &mut Context) -> Result<(Agent, Task, bool)> {
    let typed = TaskArg { task: args.words.pop() };
    if !args.options.goes_on(&typed) {
        let agent = launch::agent(context, args.agent.as_deref(), Face::Acp)?;
        return Ok((agent, args.options.task(&typed, context, false)?.0, true));
    }
    let task = args.options.task(&typed, context, false)?.0;
    let own = Opened::of(&context.engine, &task)?.map(|opened| opened.agent);
    let agent = launch::agent(context, args.agent.as_deref().or(own.as_deref()), Face::Acp)?;
    let Some(own) = own.filter(|own| *own != agent.profile.name) else {
        return Ok((agent, task, false));
    };
    let mut fork = busy("forking", || context.engine.fork(&task, None, None))?;
    context.engine.allow(&mut fork, task.allow)?;
    if !context.json {
        console::tell(format!(
            "Task {task} has a conversation with {own}, so {} works in a fork, task {fork}.",
            agent.profile.name
        ));
    }
    Ok((agent, fork, true))
}

fn read_prompt(typed: String) -> Result<String> {
    let mut prompt = typed;
    if prompt == "-" {
        prompt.clear();
        let unreadable =
            |error| Error::new(format!("cannot read the prompt: {error}"), "send it as UTF-8 text");
        if std::io::stdin().take(MAX_PROMPT + 1).read_to_string(&mut prompt).map_err(unreadable)?
            as u64
            > MAX_PROMPT
        {
            return Err(Error::new(
                "the prompt is over the limit of 8 MiB",
                "put the material in the workspace, and name its file",
            ));
        }
    }
    match prompt.trim_start_matches('\u{feff}').trim() {
        "" => Err(Error::new(
            "the prompt is empty",
            "say what to do: kule run \"fix the failing test\"",
        )),
        prompt => Ok(prompt.to_owned()),
    }
}
