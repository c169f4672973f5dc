use kule_engine::{Happening, Result, escape};
use serde_json::json;

use crate::context::{Context, TaskArg};
use crate::show::style::{DIM, time};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let timeline = context.engine.timeline(&context.task(&args.task)?)?;
    let entry = |(time, happening): &(i64, Happening)| {
        let mut entry = json!(happening);
        entry["time"] = json!(time);
        entry
    };
    let line = |(at, happening): &(i64, Happening)| {
        format!("{DIM}{}{DIM:#}  {}\n", time(*at), escape(happening.to_string()))
    };
    context.report(|| timeline.iter().map(entry).collect(), || timeline.iter().map(line).collect())
}
