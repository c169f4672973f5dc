use kule_engine::{Pending, Result, Task, Thread, escape, path_text, shown};
use serde_json::{Value, json};

use crate::console;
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
    context
        .report(|| rows.iter().map(as_json).collect(), || text(&rows, engine.advice_from_inside()))
}

fn as_json(Row { task, pending, is_running, thread }: &Row) -> Value {
    json!({
        "id": task.id,
        "name": task.name,
        "workspace": path_text(&task.workspace),
        "created": task.created,
        "allow": task.allow,
        "running": is_running,
        "damaged": pending.is_none(),
        "pending": pending,
        "conversation": thread,
    })
}

fn text(rows: &[Row], advice: Option<&str>) -> String {
    if rows.is_empty() {
        let advice = advice.unwrap_or("`kule run PROMPT` or `kule exec -- COMMAND` starts one");
        return format!("no tasks; {advice}");
    }
    let width = rows.iter().map(|row| row.task.to_string().chars().count()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for rows in rows.chunk_by(|one, next| one.task.workspace == next.task.workspace) {
        let gone = if rows[0].task.is_stranded() { "  (moved, or gone)" } else { "" };
        lines.push(format!("{BOLD}{}{BOLD:#}{gone}", shown(&rows[0].task.workspace)));
        for Row { task, pending, is_running, thread } in rows {
            let state = pending.map_or_else(|| "damaged".to_owned(), |pending| pending.to_string());
            let (time, running) = (time(task.created), if *is_running { ", running" } else { "" });
            let mut line = format!("  {task:width$}  {DIM}{time}{DIM:#}  {state}{running}");
            if let Some(Thread { agent, title, .. }) = thread {
                line += &format!("  {DIM}{agent}:{DIM:#} ");
                line += &console::fitted(&escape(title), &line);
            }
            lines.push(line);
        }
    }
    lines.join("\n")
}
