use kule_engine::Result;
use serde_json::json;

use crate::console::busy;
use crate::context::Context;
use crate::show::receipt;

#[derive(clap::Args)]
pub struct Args {
    /// Take back this task's newest commit [default: $KULE_TASK, else this folder's newest commit]
    task: Option<String>,
    /// Take back this commit, from `kule history`
    #[arg(long, value_name = "ID")]
    commit: Option<String>,
    /// Put the reverse change in a new task, with conflicts marked, and leave your folder alone
    #[arg(long)]
    as_task: bool,
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let commit = context.commit(args.task, args.commit.as_deref(), false)?;
    if !args.as_task {
        let receipt = busy("undoing", || context.engine.undo(&commit))?;
        return context.report(|| receipt::json(&receipt), || receipt::text("took back", &receipt));
    }
    let (task, clashes) = busy("making the task", || context.engine.undo_as_task(&commit))?;
    let text = || {
        format!(
            "task {task} holds the reverse of commit {}{}",
            commit.id,
            clashes.iter().map(|clash| format!("\n  {clash}")).collect::<String>()
        )
    };
    context.report(|| json!({"id": task.id, "commit": commit.id, "conflicts": clashes}), text)
}
