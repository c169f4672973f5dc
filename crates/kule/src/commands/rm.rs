use kule_engine::{Removed, Result, Task};
use serde_json::json;

use crate::console::busy;
use crate::context::{Context, TaskArg};
use crate::show::receipt::paths;
use crate::show::style;

#[derive(clap::Args)]
pub struct Args {
    /// Ids, starts of ids, or names
    #[arg(required = true, value_name = "TASK")]
    tasks: Vec<String>,
    /// Remove them even with uncommitted work, and end what runs in them
    #[arg(short, long)]
    force: bool,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let mut tasks: Vec<Task> = Vec::new();
    for typed in args.tasks {
        let task = context.task(&TaskArg { task: Some(typed) })?;
        tasks.extend(Some(task).filter(|task| tasks.iter().all(|other| other.id != task.id)));
    }
    // An agent that only rests in the app is no reason to keep a task.
    for task in tasks.iter().filter(|task| context.engine.knock(task).is_some()) {
        let _ = kule_conversation::claim(&context.engine, task);
    }
    let removed = busy("removing", || context.engine.remove_tasks(&tasks, args.force))?;
    let entry = |(task, removed): (&Task, &Removed)| {
        let ignored = paths(removed.ignored.iter().map(|ignored| &ignored.path));
        json!({"id": task.id, "pending": removed.pending, "ignored": ignored, "home": paths(&removed.home)})
    };
    context.report(
        || tasks.iter().zip(&removed).map(entry).collect(),
        || tasks.iter().zip(&removed).map(line).collect(),
    )
}

pub fn line((task, removed): (&Task, &Removed)) -> String {
    let lost = [
        removed.pending.is_open().then(|| removed.pending.to_string()),
        (!removed.ignored.is_empty())
            .then(|| format!("ignored changes ({})", style::ignored(&removed.ignored))),
        (!removed.home.is_empty()).then(|| {
            format!(
                "changes in its home ({})",
                style::few(removed.home.iter().map(|path| format!("~/{path}")))
            )
        }),
    ];
    match lost.into_iter().flatten().collect::<Vec<_>>().join(" and ") {
        lost if lost.is_empty() => format!("removed task {task}\n"),
        lost => format!("removed task {task}, with {lost}\n"),
    }
}
