use clap::ValueEnum;
use kule_engine::{Error, ErrorKind, Prefer, Result, Synced, Task, count};
use serde_json::json;

use crate::console::busy;
use crate::context::{Context, TaskArg};
use crate::show::receipt::{amount, paths};
use crate::show::style::{self, few};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// Whose side to keep where markers cannot show a conflict, as in a binary or deleted file
    #[arg(long, value_name = "SIDE")]
    prefer: Option<Side>,
    /// Also bring the ignored paths that the task has changed too
    #[arg(long)]
    include_ignored: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    Task,
    Folder,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let task = context.task(&args.task)?;
    let prefer = args
        .prefer
        .map(|side| if matches!(side, Side::Task) { Prefer::Task } else { Prefer::Folder });
    let synced = busy("syncing", || context.engine.sync(&task, prefer, args.include_ignored))?;
    let json = || {
        json!({
            "task": task.id,
            "paths": paths(&synced.paths),
            "git": synced.git,
            "marked": paths(&synced.marked),
            "conflicts": synced.unresolved,
            "notes": synced.notes,
        })
    };
    context.report(json, || text(&task, &synced))?;
    settled(&synced).map(|()| 0)
}

pub fn settled(synced: &Synced) -> Result<()> {
    if synced.unresolved.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{} cannot be merged, and stayed as the task has it",
        count(synced.unresolved.len(), "path")
    );
    let hint = "choose a side with `kule sync --prefer task` or `--prefer folder`";
    Err(Error::new(message, hint).with_details(&synced.unresolved).of_kind(ErrorKind::Conflict))
}

pub fn text(task: &Task, synced: &Synced) -> String {
    let mut lines = vec![match synced.paths.len() {
        0 if !synced.git => format!("your folder has nothing new to bring into task {task}"),
        files => format!("brought {} into task {task}", amount(files, synced.git)),
    }];
    lines.extend((!synced.marked.is_empty()).then(|| {
        format!(
            "conflict markers are in the task's {}; resolve them there, then commit",
            few(&synced.marked)
        )
    }));
    lines.extend(
        (!synced.ignored.is_empty())
            .then(|| format!("ignored, and not brought in: {}", style::ignored(&synced.ignored))),
    );
    [lines, synced.notes.clone()].concat().join("\n")
}
