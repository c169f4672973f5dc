use std::io::IsTerminal;

use kule_engine::Result;

use super::talk::{self, Closing};
use crate::chat;
use crate::context::{Context, TaskArg};

#[derive(clap::Args)]
pub struct Args {
    /// An id, the start of one, or a name [default: $KULE_TASK, else a new task]
    task: Option<String>,
    #[command(flatten)]
    talk: talk::Args,
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    if let Some(task) = &args.task {
        let hint = "`kule list` shows the tasks; to start with a prompt, use `kule run PROMPT`";
        context.engine.named_task(task, &context.place, hint)?;
    }
    let (setup, is_new) = args.talk.set_up(&TaskArg { task: args.task }, context)?;
    let task = setup.task.clone();
    let is_typed = context.can_ask() && std::io::stdout().is_terminal();
    let chat::Ending { ran, unanswered, outcome } =
        if is_typed { chat::on_terminal(context, setup) } else { chat::by_lines(context, setup) }?;
    Closing { is_new, ..Closing::of(&task, &ran, &unanswered) }.report(context)?;
    outcome
}
