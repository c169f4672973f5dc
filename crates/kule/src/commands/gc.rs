use kule_engine::Result;
use serde_json::json;

use crate::console::busy;
use crate::context::Context;
use crate::show::style::size;

pub fn run(context: &Context) -> Result<u8> {
    let disk = busy("measuring", || context.engine.gc())?;
    let rows = [
        ("snapshots", disk.snapshots),
        ("tasks", disk.tasks),
        ("steps and checkpoints", disk.saved),
        ("agents", disk.agents),
        ("freed", disk.freed),
    ];
    context.report(
        || json!(disk),
        || rows.iter().map(|(what, bytes)| format!("{what:22}{:>11}\n", size(*bytes))).collect(),
    )
}
