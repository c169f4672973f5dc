use kule_engine::{Result, Step, escape};
use serde_json::{Value, json};

use crate::context::{Context, TaskArg};
use crate::show::receipt::paths;
use crate::show::style::{DIM, few, time};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let task = context.task(&args.task)?;
    let steps = context.engine.steps(&task)?;
    let start = || format!("  0  {DIM}{}{DIM:#}  start\n", time(task.created));
    context.report(
        || steps.iter().map(as_json).collect(),
        || [start()].into_iter().chain(steps.iter().map(line)).collect(),
    )
}

fn as_json(step: &Step) -> Value {
    json!({
        "number": step.number,
        "time": step.time,
        "label": step.label,
        "git": step.git,
        "paths": paths(step.paths()),
    })
}

fn line(step: &Step) -> String {
    let changed = few(step.paths().map(ToString::to_string).chain(step.git.then(|| "git".into())));
    let changed = if changed.is_empty() { "no files".into() } else { changed };
    let (number, time, label) = (step.number, time(step.time), escape(&step.label));
    format!("{number:3}  {DIM}{time}{DIM:#}  {label:.80}  {DIM}({changed}){DIM:#}\n")
}
