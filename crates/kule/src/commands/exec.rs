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
    let is_shell = command.is_empty();
    let visit = Visit { context, task: &task, is_new, is_shell, quiet };
    if is_shell && visit.is_watched() {
        console::tell(format!("{DIM}This shell is in task {task}. `exit` leaves it.{DIM:#}"));
    }
    let outcome =
        execute(context, &task, command, agent, openings).and_then(|ended| visit.report(ended));
    if is_new && !matches!(outcome, Ok((_, Left::Settled))) {
        visit.tidy(&outcome);
    }
    outcome.map(|(code, _)| code)
}

/// One command's stay in a task.
struct Visit<'a> {
    context: &'a Context,
    task: &'a Task,
    is_new: bool,
    is_shell: bool,
    quiet: bool,
}

/// How a run has left its task.
enum Left {
    /// It has been removed, or must not be looked at.
    Settled,
    WithOnlyIgnored,
    AsItIs,
}

impl Visit<'_> {
    fn is_watched(&self) -> bool {
        self.context.can_ask() && !self.quiet
    }

    /// Also returns the command's code.
    fn report(&self, Ended { exit, label, ran, was_interactive }: Ended) -> Result<(u8, Left)> {
        let Self { context, task, is_new, is_shell, quiet } = *self;
        // The terminal has echoed `^C`.
        if self.is_watched() && exit.as_ref().is_ok_and(|exit| exit.code() == INTERRUPTED) {
            console::tell("\n");
        }
        if !context.json || exit.is_err() || ran.has_filled_disk() || quiet {
            let has_failed = matches!(exit, Ok(Exit::Code(1..))) && !is_shell;
            ran.failure(task).inspect(console::complain);
            console::tell(ending::sandbox(&ran, !quiet, has_failed));
        }
        let code = exit?.code();
        if ran.has_filled_disk() {
            return Ok((code, Left::Settled));
        } else if quiet {
            return context.engine.save_step(task, &label).map(|_| (code, Left::AsItIs));
        }
        let (review, _) =
            busy("looking for changes", || context.engine.review_after(task, &label))?;
        let has_effects = !review.effects.is_empty();
        let is_offered =
            is_new && self.is_watched() && (is_shell || was_interactive) && has_effects;
        launch::report(context, &review, &ran, !is_offered, |written| {
            match written {
                Written::Text(text) => console::tell(text),
                Written::Json(json) => console::tell_json(&json),
            }
            Ok(())
        })?;
        let left = if !has_effects && !review.ignored().is_empty() {
            Left::WithOnlyIgnored
        } else if is_offered && offer::offer(context, review)? {
            Left::Settled
        } else {
            Left::AsItIs
        };
        Ok((code, left))
    }

    /// Removes a new task that holds nothing, and says where to go on.
    fn tidy(&self, outcome: &Result<(u8, Left)>) {
        let Self { context, task, .. } = *self;
        let is_removed = context.engine.remove_if_unused(task).unwrap_or(false);
        if self.quiet || context.json {
            return;
        }
        let tell = |note: &str| console::tell(format!("{DIM}{note}{DIM:#}"));
        if is_removed && outcome.is_ok() {
            tell("The task held nothing, so it was removed.");
        }
        let has_failed = match outcome {
            Ok((code, _)) => *code != 0 && !self.is_shell,
            Err(error) => matches!(error.kind, ErrorKind::NotFound),
        };
        if let Some(note) = has_failed.then(|| missed_task(context, task)).flatten() {
            tell(&note);
        } else if let Ok((_, Left::WithOnlyIgnored)) = outcome {
            tell(&format!("`kule exec {} -- COMMAND` goes on in this task.", task.id));
        }
    }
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
