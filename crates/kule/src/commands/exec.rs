use std::ffi::OsString;

use kule_engine::{Exit, Launch, Openings, Result, Tally, Task};

use super::launch::{self, Options, Written};
use crate::asker;
use crate::console::{self, busy};
use crate::context::{Context, TaskArg};
use crate::relay::{self, Pipes};
use crate::show::style::DIM;

#[derive(clap::Args)]
pub struct Args {
    /// An id, the start of one, or a name [default: $KULE_TASK, else a new task]
    task: Option<String>,
    #[command(flatten)]
    options: Options,
    /// Leave out Kule's report
    #[arg(short, long)]
    quiet: bool,
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

struct Ran {
    exit: Exit,
    label: String,
    connections: Vec<Tally>,
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let openings = args.options.openings()?;
    let (task, is_new) = args.options.task(&TaskArg { task: args.task }, context, args.quiet)?;
    let ran = execute(context, &task, args.command, openings).and_then(|ran| {
        if args.quiet {
            context.engine.save_step(&task, &ran.label)?;
        } else {
            let (review, _) =
                busy("looking for changes", || context.engine.review_after(&task, &ran.label))?;
            launch::report(context, &review, &ran.connections, |written| {
                match written {
                    Written::Text(text) => console::tell(text),
                    Written::Json(json) => console::tell_json(&json),
                }
                Ok(())
            })?;
        }
        Ok(ran.exit.code())
    });
    if is_new
        && context.engine.remove_if_unused(&task).unwrap_or(false)
        && ran.is_ok()
        && !args.quiet
        && !context.json
    {
        console::tell(format!("{DIM}The task held nothing, so it was removed.{DIM:#}"));
    }
    ran
}

fn execute(context: &Context, task: &Task, argv: Vec<OsString>, openings: Openings) -> Result<Ran> {
    let (pipes, stdio, streams) = Pipes::open()?;
    let (notices, stage) = asker::start(context, &task.id)?;
    let openings = Openings { notices: Some(notices), ..openings };
    let cwd = context.place.within(&task.workspace).to_owned();
    let launch =
        Launch { argv, cwd, stdio, streams, agent: None, openings, open_files: context.open_files };
    let label = launch.label();
    let running = busy(launch::STARTING, || context.engine.start(task, launch))?;
    let exit = relay::attend(&running, &stage);
    let connections = context.engine.finish(task, running, exit.as_ref().ok().copied());
    let exit = exit?;
    pipes.finish().map_err(|error| {
        kule_engine::Error::new(
            format!("cannot write the command's output: {error}"),
            "the task's changes are kept; send the output somewhere else",
        )
    })?;
    Ok(Ran { exit, label, connections })
}
