use kule_engine::Result;

use crate::console::busy;
use crate::context::Context;
use crate::show::receipt;

#[derive(clap::Args)]
pub struct Args {
    /// Apply this task's last undone commit [default: $KULE_TASK, else this folder's]
    task: Option<String>,
    /// Apply this undone commit, from `kule history`
    #[arg(long, value_name = "ID")]
    commit: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let commit = context.commit(args.task, args.commit.as_deref(), true)?;
    let receipt = busy("applying", || context.engine.redo(&commit))?;
    context.report(|| receipt::json(&receipt), || receipt::text("applied again", &receipt))
}
