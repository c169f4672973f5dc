use std::path::PathBuf;

use kule_engine::{Restored, Result, Task};
use serde_json::json;

use crate::console::busy;
use crate::context::{Context, TaskArg};
use crate::show::receipt::amount;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// Throw away only the changes to these paths
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let task = context.task_before_paths(&args.task, "rollback")?;
    let paths = context.paths(&task, &args.paths)?;
    let restored = busy("rolling back", || context.engine.rollback(&task, &paths))?;
    context.report(|| json!(restored), || text(&task, &restored))
}

pub fn text(task: &Task, restored: &Restored) -> String {
    match amount(restored.files, restored.git) {
        _ if restored.files == 0 && !restored.git => format!("nothing to roll back in task {task}"),
        amount => format!(
            "rolled back {amount}; `kule rewind {} --to {}` takes that back",
            task.id, restored.saved_in
        ),
    }
}
