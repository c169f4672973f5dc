use kule_engine::Result;
use serde_json::json;

use crate::context::{Context, TaskArg};

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// Its new name
    name: String,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let task = context.task(&args.task)?;
    context.engine.rename(&task, &args.name)?;
    context.report(
        || json!({"id": task.id, "name": args.name}),
        || format!("task {} is now named {}", task.id, args.name),
    )
}
