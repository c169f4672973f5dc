use kule_engine::{Happening, Result, count, escape};
use serde_json::json;

use crate::context::{Context, TaskArg};
use crate::show::style::{DIM, size, time};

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
        format!("{DIM}{}{DIM:#}  {}\n", time(*at), escape(describe(happening)))
    };
    context.report(|| timeline.iter().map(entry).collect(), || timeline.iter().map(line).collect())
}

fn describe(happening: &Happening) -> String {
    match happening {
        Happening::Created { from: None } => "created".into(),
        Happening::Created { from: Some(task) } => format!("forked from task {task}"),
        Happening::Started { command } => format!("started {command}"),
        Happening::Ended { code, exceeded: None } => format!("ended with code {code}"),
        Happening::Ended { exceeded: Some(limit), .. } => format!(
            "ended at its limit: {}",
            json!(limit).as_str().unwrap_or_default().replace('_', " ")
        ),
        Happening::HomeApply { id, files } => {
            format!("commit {id}, {}, to your home", count(*files, "file"))
        }
        Happening::HomeDiscard { files } => {
            format!("discard of {} in its home", count(*files, "file"))
        }
        Happening::Connection(connection) => format!(
            "connection to {}:{} {} ({}), {} sent, {} received{}",
            connection.host,
            connection.port,
            connection.outcome.as_str(),
            connection.rule,
            size(connection.sent),
            size(connection.received),
            connection.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default(),
        ),
        Happening::Step { number, label, files } => {
            format!("step {number}, {}: {label}", count(*files, "file"))
        }
        Happening::Commit { id, files, branch: None } => {
            format!("commit {id}, {}", count(*files, "file"))
        }
        Happening::Commit { id, files, branch: Some(branch) } => {
            format!("commit {id}, {}, to branch {branch}", count(*files, "file"))
        }
        Happening::Undo { id } => format!("undo of commit {id}"),
        Happening::Redo { id } => format!("redo of commit {id}"),
        Happening::Sync { files } => format!("sync, {}", count(*files, "file")),
        Happening::Rollback { files } => format!("rollback, {}", count(*files, "file")),
        Happening::Rewind { step } => format!("rewind to step {step}"),
    }
}
