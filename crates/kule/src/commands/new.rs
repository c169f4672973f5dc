use std::path::PathBuf;

use kule_engine::{Created, LeftOut, Result, Why, escape, path_text, shown};
use serde_json::json;

use super::launch::AllowArg;
use crate::console::{self, busy};
use crate::context::{Context, TaskArg};
use crate::show::style::few;

#[derive(clap::Args)]
pub struct Args {
    /// The workspace [default: the enclosing git work tree, else the current folder]
    #[arg(conflicts_with = "from")]
    folder: Option<PathBuf>,
    /// Name the task
    #[arg(long)]
    name: Option<String>,
    /// Fork this task, as it is now
    #[arg(long, value_name = "TASK")]
    from: Option<String>,
    /// Fork it as it was at this step
    #[arg(long, requires = "from")]
    step: Option<u32>,
    #[command(flatten)]
    allow: AllowArg,
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let name = args.name.as_deref();
    let task = if args.from.is_some() {
        let source = context.task(&TaskArg { task: args.from })?;
        let mut task = busy("forking", || context.engine.fork(&source, args.step, name))?;
        context.engine.allow(&mut task, args.allow.get())?;
        task
    } else {
        let folder = args.folder.as_deref().unwrap_or(context.place.workspace());
        let created = busy("copying the folder", || {
            context.engine.create_task(folder, name, args.allow.get())
        })?;
        tell_of(&created);
        created.task
    };
    context.report(
        || json!({"id": task.id, "name": task.name, "workspace": path_text(&task.workspace)}),
        || format!("task {task} on {}", shown(&task.workspace)),
    )
}

/// Says what of the folder a new task does not have.
pub fn tell_of(created: &Created) {
    tell_of_left_out(&created.left_out);
    let named = |is_tracked: bool| {
        let files = created.secret_files.iter().filter(|file| file.is_tracked == is_tracked);
        few(files.map(|file| format!("{} ({})", file.path, few(file.keys.iter().map(escape)))))
    };
    let (masked, tracked) = (named(false), named(true));
    if !masked.is_empty() {
        console::tell(format!(
            "masked in the task: {masked}\n  `kule secrets add NAME --host HOST` lets tasks use one unseen; `kule secrets reveal NAME` shows it"
        ));
    }
    if !tracked.is_empty() {
        console::tell(format!("not masked, since git tracks it: {tracked}"));
    }
    let found = few(created.secret_files.iter().flat_map(|file| &file.in_history).map(escape));
    if !found.is_empty() {
        console::tell(format!(
            "git's history holds the masked value of {found}, and the task can read it there"
        ));
    }
}

fn tell_of_left_out(left_out: &[LeftOut]) {
    let reasons = [
        (Why::Special, "sockets, FIFOs and devices"),
        (Why::Unreadable, "not readable"),
        (Why::Mount, "on another disk"),
        (
            Why::BigCache,
            "build caches over 2 GiB; `keep` under [copy] in .kule/project.toml copies one",
        ),
    ];
    for (why, reason) in reasons {
        let paths = few(left_out.iter().filter(|left| left.why == why).map(|left| &left.path));
        if !paths.is_empty() {
            console::tell(format!("left out of the task ({reason}): {paths}"));
        }
    }
}
