use clap::ValueEnum;
use kule_engine::{Lasting, Result};
use serde_json::json;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// From `kule questions`
    id: String,
    /// It holds for the rest of that task
    answer: Answer,
    /// Only for the connections that wait now
    #[arg(long, conflicts_with = "remember")]
    once: bool,
    /// For every task of that folder, from now on
    #[arg(long)]
    remember: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Answer {
    Allow,
    Deny,
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let (lasting, how_long) = match (args.once, args.remember) {
        (true, _) => (Lasting::Once, "once"),
        (_, true) => (Lasting::Remembered, "for this folder"),
        _ => (Lasting::Task, "for this task"),
    };
    let allow = args.answer == Answer::Allow;
    let waiting = context.engine.answer(&args.id, allow, lasting)?;
    context.report(
        || json!(waiting),
        || {
            format!(
                "{} {} {how_long}",
                if allow { "allowed" } else { "denied" },
                waiting.question.host.with_port(waiting.question.port)
            )
        },
    )
}
