use kule_engine::Result;
use serde_json::json;

use crate::console::busy;
use crate::context::{Context, TaskArg};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// A number from `kule steps`; 0 is the task's start
    #[arg(long, value_name = "STEP")]
    to: u32,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let task = context.task(&args.task)?;
    let restored = busy("rewinding", || context.engine.rewind(&task, args.to))?;
    context.report(
        || json!(restored),
        || {
            format!(
                "task {task} is at step {}; `kule rewind {} --to {}` takes that back",
                args.to, task.id, restored.saved_in
            )
        },
    )
}
