use std::ffi::OsString;

use kule_conversation::Desk;
use kule_engine::{Agent, Error, ErrorKind, Exit, Face, Launch, Openings, Ran, Result, Task};

use super::launch::{self, Options, Written};
use super::offer;
use crate::asker;
use crate::console::{self, busy};
use crate::context::{Context, TaskArg};
use crate::relay::{self, Pipes, Terminal};
use crate::show::ending;
use crate::show::style::{self, DIM};
use crate::stepper;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setting: Setting,
    /// A program and its arguments. For pipes and the like, use `sh -c '…'`
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Setting {
    /// An id, the start of one, or a name [default: $KULE_TASK, else a new task]
    pub task: Option<String>,
    /// Give it an agent's home, hosts and keys
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub options: Options,
    /// Leave out Kule's report
    #[arg(short, long)]
    pub quiet: bool,
}

const INTERRUPTED: u8 = 128 + signal_hook::consts::SIGINT as u8;

pub struct Ended {
    pub exit: Result<Exit>,
    label: String,
    ran: Ran,
    /// The user typed to it.
    was_interactive: bool,
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let is_for_shell = args.command.first().and_then(|word| word.to_str()).is_some_and(|word| {
        word.contains([' ', '=']) || ["cd", "source", ".", "export"].contains(&word)
    });
    run_command(args.setting, args.command, context).map_err(|error| match error.kind {
        ErrorKind::NotFound if is_for_shell => Error {
            hint: "no shell reads the command; for one, use `kule exec -- sh -c 'LINE'`".into(),
            ..error
        },
        _ => error,
    })
}

/// With no command, runs the user's shell.
pub fn run_command(setting: Setting, command: Vec<OsString>, context: &mut Context) -> Result<u8> {
    let ready = |name| launch::agent(context, Some(name), Face::Command(command.clone()));
    let agent = setting.agent.as_deref().map(ready).transpose()?;
    run_in(setting, command, agent, context)
}

pub fn run_in(
    Setting { task, options, quiet, .. }: Setting,
    command: Vec<OsString>,
    agent: Option<Agent>,
    context: &mut Context,
) -> Result<u8> {
    let openings = options.openings(context)?;
    let (task, is_new) = options.task(&TaskArg { task }, context, quiet)?;
    let is_watched = console::is_attended() && !quiet && !context.json;
    let is_shell = command.is_empty();
    if is_shell && is_watched {
        console::tell(format!("{DIM}This shell is in task {task}. `exit` leaves it.{DIM:#}"));
    }

    // It has been removed, or must not be looked at.
    let mut is_settled = false;
    let mut holds_only_ignored = false;
    let code = execute(context, &task, command, agent, openings).and_then(
        |Ended { exit, label, ran, was_interactive }| {
            let is_failure =
                exit.as_ref().is_ok_and(|exit| matches!(exit, Exit::Code(1..)) && !is_shell);
            // The terminal has echoed `^C`.
            if is_watched && exit.as_ref().is_ok_and(|exit| exit.code() == INTERRUPTED) {
                console::tell("\n");
            }
            if !context.json || exit.is_err() || ran.has_filled_disk() || quiet {
                ran.failure(&task).inspect(console::complain);
                console::tell(ending::sandbox(&ran, !quiet, is_failure));
            }
            let code = exit?.code();
            if ran.has_filled_disk() {
                is_settled = true;
            } else if quiet {
                context.engine.save_step(&task, &label)?;
            } else {
                let (review, _) =
                    busy("looking for changes", || context.engine.review_after(&task, &label))?;
                holds_only_ignored = review.effects.is_empty() && !review.ignored().is_empty();
                let is_offered = is_new
                    && is_watched
                    && (is_shell || was_interactive)
                    && !review.effects.is_empty();
                launch::report(context, &review, &ran, !is_offered, |written| {
                    match written {
                        Written::Text(text) => console::tell(text),
                        Written::Json(json) => console::tell_json(&json),
                    }
                    Ok(())
                })?;
                is_settled = is_offered && offer::offer(context, review)?;
            }
            Ok(code)
        },
    );
    if is_new && !is_settled {
        let is_removed = context.engine.remove_if_unused(&task).unwrap_or(false);
        let has_failed = match &code {
            Ok(code) => *code != 0 && !is_shell,
            Err(error) => matches!(error.kind, ErrorKind::NotFound),
        };
        let tell = |note: String| console::tell(format!("{DIM}{note}{DIM:#}"));
        if !quiet && !context.json {
            if is_removed && code.is_ok() {
                tell("The task held nothing, so it was removed.".into());
            }
            match has_failed.then(|| missed_task(context, &task)).flatten() {
                Some(note) => tell(note),
                None if holds_only_ignored => {
                    tell(format!("`kule exec {} -- COMMAND` goes on in this task.", task.id))
                }
                None => {}
            }
        }
    }
    code
}

/// What is installed is not pending work, so nothing else reminds a user who forgot `-c` after an install.
fn missed_task(context: &Context, new: &Task) -> Option<String> {
    let tasks = context.engine.tasks_here(&context.place).ok()?;
    let last = tasks.iter().rfind(|task| task.id != new.id)?;
    let review = context.engine.review(last).ok()?;
    (review.effects.is_empty() && !review.ignored().is_empty()).then(|| {
        format!(
            "This ran in a new task. Task {last} has {}; `kule exec {} -- COMMAND` runs there.",
            style::ignored(review.ignored()),
            last.id
        )
    })
}

pub fn execute(
    context: &Context,
    task: &Task,
    mut command: Vec<OsString>,
    mut agent: Option<Agent>,
    openings: Openings,
) -> Result<Ended> {
    let (pipes, stdio, streams) = Pipes::open()?;
    let (notices, stage) = asker::start(context, &task.id)?;
    let openings = Openings { notices: Some(notices), ..openings };
    let cwd = context.place.within(&task.workspace).to_owned();
    let mut desk = None;
    if let Some(agent) = agent.as_mut().filter(|agent| agent.terminal.is_some()) {
        desk = Some(Desk::open(&context.engine, task, &openings, Default::default(), agent)?);
        command.clone_from(&agent.argv);
    }
    let launch = Launch {
        argv: command,
        cwd,
        stdio,
        streams,
        agent,
        openings,
        open_files: context.open_files,
    };
    let label = launch.label();
    let running = busy(launch::STARTING, || context.engine.start(task, launch))?;
    let stepper = desk
        .is_some()
        .then(|| stepper::start(&context.engine, task, &label, &stage))
        .transpose()?;
    let exit = relay::attend(&running, &stage);
    drop((stepper, desk));
    let ran = context.engine.finish(task, running, exit.as_ref().ok().copied());
    let terminal = stage.terminal.get();
    if ran.exceeded.is_some() {
        terminal.inspect(|terminal| terminal.reset());
    }
    let unwritten = |error| {
        Error::new(
            format!("cannot write the command's output: {error}"),
            "the task's changes are kept; send the output somewhere else",
        )
    };
    let exit = exit.and_then(|exit| pipes.finish().map(|()| exit).map_err(unwritten));
    Ok(Ended { exit, label, ran, was_interactive: terminal.is_some_and(Terminal::was_typed_to) })
}
