use kule_engine::{Result, Step, escape, path_text};
use serde_json::json;

use crate::context::{Context, TaskArg};
use crate::show::style::{DIM, few, time};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let task = context.task(&args.task)?;
    let steps = context.engine.steps(&task)?;
    let entry = |step: &Step| json!({"number": step.number, "time": step.time, "label": step.label, "git": step.git, "paths": step.paths().map(|path| path_text(path.as_path())).collect::<Vec<_>>()});
    let line = |step: &Step| {
        let changed =
            few(step.paths().map(ToString::to_string).chain(step.git.then(|| "git".to_owned())));
        format!(
            "\n{:3}  {DIM}{}{DIM:#}  {:.80}  {DIM}({changed}){DIM:#}",
            step.number,
            time(step.time),
            escape(&step.label)
        )
    };
    context.report(
        || steps.iter().map(entry).collect(),
        || {
            format!(
                "  0  {DIM}{}{DIM:#}  start{}",
                time(task.created),
                steps.iter().map(line).collect::<String>()
            )
        },
    )
}
