use std::path::PathBuf;

use kule_engine::{Entry, Result, escape};
use serde_json::json;

use crate::context::Context;
use crate::show::style::{BOLD, DIM, few, time};

#[derive(clap::Args)]
pub struct Args {
    /// Check that no entry has been edited, removed or reordered
    #[arg(long, conflicts_with = "path")]
    verify: bool,
    /// Show only what changed this path
    #[arg(last = true)]
    path: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    if args.verify {
        let entries = context.engine.verify_history()?;
        return context.report(
            || json!({"verified": true, "entries": entries}),
            || {
                format!(
                    "the history verifies: {entries} {}",
                    if entries == 1 { "entry" } else { "entries" }
                )
            },
        );
    }
    let mut entries = context.engine.history()?;
    if let Some(path) = args.path {
        let path = context.place.absolute(&path);
        entries.retain(|entry| entry.touches(&path));
    }
    context.list(&entries, "no history", lines)
}

fn lines(entry: &Entry) -> String {
    let what = [
        entry.commit.clone(),
        entry.task.as_ref().map(|task| format!("of task {task}")),
        entry.detail.clone(),
    ];
    let (what, place) = (
        what.into_iter().flatten().collect::<Vec<_>>().join(" "),
        entry.workspace.as_deref().unwrap_or("every folder"),
    );
    let mut text = format!(
        "{:3}  {DIM}{}{DIM:#}  {BOLD}{}{BOLD:#} {} in {}\n",
        entry.number,
        time(entry.time),
        entry.action.as_str(),
        escape(what),
        escape(place)
    );
    for (label, items) in [("", &entry.paths), ("approved: ", &entry.approved)]
        .into_iter()
        .filter(|(_, items)| !items.is_empty())
    {
        text += &format!("     {label}{}\n", few(items.iter().map(escape)));
    }
    text
}
