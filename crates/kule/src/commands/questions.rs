use kule_engine::{Result, Waiting, shown};

use crate::context::Context;

pub fn run(context: &Context) -> Result<u8> {
    let line = |Waiting { question, task }: &Waiting| {
        format!(
            "{}  {}  task {task} in {}\n",
            question.id,
            question.host.with_port(question.port),
            shown(&task.workspace)
        )
    };
    context.list(&context.engine.questions()?, "no questions", line)
}
