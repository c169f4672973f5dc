use kule_engine::{Result, Waiting, shown};
use serde_json::json;

use crate::context::Context;

pub fn run(context: &Context) -> Result<u8> {
    let waiting = context.engine.questions()?;
    let line = |Waiting { question, task }: &Waiting| {
        format!(
            "{}  {}  task {task} in {}\n",
            question.id,
            question.host.with_port(question.port),
            shown(&task.workspace)
        )
    };
    context.report(
        || json!(waiting),
        || {
            if waiting.is_empty() {
                "no questions".to_owned()
            } else {
                waiting.iter().map(line).collect()
            }
        },
    )
}
