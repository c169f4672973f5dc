use std::path::PathBuf;

use kule_engine::{Created, Result, path_text, shown};
use serde_json::json;

use super::launch::AllowArg;
use crate::console::{self, busy};
use crate::context::{Context, TaskArg};

#[derive(clap::Args)]
pub struct Args {
    /// The workspace [default: the enclosing git work tree, else the current folder]
    #[arg(conflicts_with = "from")]
    folder: Option<PathBuf>,
    /// Name the task
    #[arg(long)]
    name: Option<String>,
    /// Fork this task, as it is now
    #[arg(long, value_name = "TASK")]
    from: Option<String>,
    /// Fork it as it was at this step
    #[arg(long, requires = "from")]
    step: Option<u32>,
    #[command(flatten)]
    allow: AllowArg,
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let name = args.name.as_deref();
    let task = if args.from.is_some() {
        let source = context.task(&TaskArg { task: args.from })?;
        let mut task = busy("forking", || context.engine.fork(&source, args.step, name))?;
        context.engine.allow(&mut task, args.allow.get())?;
        task
    } else {
        let folder = args.folder.as_deref().unwrap_or(context.place.workspace());
        let created = busy("copying the folder", || {
            context.engine.create_task(folder, name, args.allow.get())
        })?;
        tell_of(&created);
        created.task
    };
    context.report(
        || json!({"id": task.id, "name": task.name, "workspace": path_text(&task.workspace)}),
        || format!("task {task} on {}", shown(&task.workspace)),
    )
}

/// Says what of the folder a new task does not have.
pub fn tell_of(created: &Created) {
    created.notes().iter().for_each(console::tell);
}
