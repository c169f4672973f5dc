use std::io::IsTerminal;

use kule_engine::{Result, Verdict};

use crate::console::{self, busy};
use crate::context::{Context, TaskArg};
use crate::show::report::{Length, Report};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// Exit as `commit` would: 3 if the policy holds something, 4 for a conflict
    #[arg(long)]
    exit_code: bool,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let (engine, task) = (&context.engine, context.task(&args.task)?);
    let review = busy("looking for changes", || engine.review(&task))?;
    let outlook = busy("comparing with your folder", || engine.outlook(&review))?;
    let report = Report {
        review: &review,
        outlook: &outlook,
        connections: &engine.connections(&task)?,
        with_next_move: true,
    };
    let listed = if context.json {
        console::print_json(&report.json())?;
        review.effects.iter().collect()
    } else {
        let length = if std::io::stdout().is_terminal() { Length::Folded } else { Length::Whole };
        let (text, listed) = report.text(length);
        console::print(text)?;
        listed
    };
    engine.mark_shown(&review, listed)?;
    Ok(match args.exit_code {
        true if review.verdict() != Verdict::Pass => crate::HELD,
        true if !outlook.conflicts.is_empty() => crate::CONFLICT,
        _ => 0,
    })
}
