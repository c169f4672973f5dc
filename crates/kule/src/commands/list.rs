use kule_engine::{Pending, Result, Task, Thread, escape, path_text, shown};
use serde_json::json;

use crate::context::Context;
use crate::show::style::{BOLD, DIM, time};

struct Row {
    task: Task,
    /// `None` if the task is damaged.
    pending: Option<Pending>,
    is_running: bool,
    thread: Option<Thread>,
}

pub fn run(context: &Context) -> Result<u8> {
    let engine = &context.engine;
    let mut rows: Vec<Row> = engine
        .tasks()?
        .into_iter()
        .map(|task| Row {
            pending: engine.pending(&task).ok(),
            is_running: engine.is_running(&task),
            thread: engine.thread(&task).ok().flatten(),
            task,
        })
        .collect();
    // This folder's tasks come last, next to the prompt.
    rows.sort_by_key(|row| {
        (context.place.current.starts_with(&row.task.workspace), row.task.workspace.clone())
    });
    let entry = |Row { task, pending, is_running, thread }: &Row| json!({"id": task.id, "name": task.name, "workspace": path_text(&task.workspace), "created": task.created, "allow": task.allow, "running": is_running, "damaged": pending.is_none(), "pending": pending, "conversation": thread});
    context.report(|| rows.iter().map(entry).collect(), || text(&rows))
}

fn text(rows: &[Row]) -> String {
    if rows.is_empty() {
        return "no tasks; `kule run PROMPT` or `kule exec -- COMMAND` starts one".into();
    }
    let width = rows.iter().map(|row| row.task.to_string().chars().count()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for rows in rows.chunk_by(|one, next| one.task.workspace == next.task.workspace) {
        lines.push(format!("{BOLD}{}{BOLD:#}", shown(&rows[0].task.workspace)));
        for Row { task, pending, is_running, thread } in rows {
            let state = pending.map_or_else(|| "damaged".to_owned(), |pending| pending.to_string());
            lines.push(format!(
                "  {task:width$}  {DIM}{}{DIM:#}  {state}{}{}",
                time(task.created),
                if *is_running { ", running" } else { "" },
                thread
                    .iter()
                    .map(|thread| format!(
                        "  {DIM}{}:{DIM:#} {}",
                        thread.agent,
                        escape(&thread.title)
                    ))
                    .collect::<String>()
            ));
        }
    }
    lines.join("\n")
}
