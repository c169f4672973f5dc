use kule_engine::{Port, Result, parse_port};
use serde_json::json;

use crate::context::{Context, TaskArg};

#[derive(clap::Args)]
#[command(override_usage = "kule publish [TASK] <PORT[:HOST_PORT]>")]
pub struct Args {
    /// The port in the task, and perhaps the one to have on your machine. Before it, a task
    #[arg(required = true, num_args = 1..=2, value_name = "PORT[:HOST_PORT]")]
    words: Vec<String>,
}

pub fn run(mut args: Args, context: &Context) -> Result<u8> {
    let wanted = parse_port(&args.words.pop().unwrap_or_default())?;
    let task = context.running_task(&TaskArg { task: args.words.pop() })?;
    let port = context.engine.publish(&task, wanted)?;
    context.report(
        || json!({"task": task.id, "port": port.inside, "host_port": port.outside}),
        || published(port),
    )
}

pub fn published(port: Port) -> String {
    format!(
        "the task's port {} is at http://127.0.0.1:{}",
        port.inside,
        port.outside.unwrap_or(port.inside)
    )
}
