use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kule_engine::{Error, Openings, Result, Verifying};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::launch;
use crate::context::{Context, TaskArg};
use crate::relay::signals;
use crate::show::checks;
use crate::{asker, console};

pub fn run(typed: TaskArg, context: &Context) -> Result<u8> {
    let (engine, task) = (&context.engine, context.task(&typed)?);
    if engine.content_to_check(&task)?.is_none() {
        return Err(Error::new(
            format!("task {task} has no checks"),
            "put test = \"COMMAND\" under [checks] in your .kule/project.toml, then `kule sync`",
        ));
    }
    let (notices, _stage) = asker::start(context, &task.id)?;
    let openings = &Openings {
        notices: Some(notices),
        patience: launch::usual_patience(),
        ..Openings::default()
    };
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let cancel = is_cancelled.clone();
    let _catching =
        signals::catch(&[SIGINT, SIGTERM, SIGHUP], move |_| cancel.store(true, SeqCst))?;
    let how = Verifying { all: true, openings, is_cancelled: &|| is_cancelled.load(SeqCst) };
    let starts = &mut |name: &str| {
        if !context.json {
            console::tell(checks::starting(name));
        }
    };
    let verification = engine.verify(&task, how, starts)?.ok_or_else(|| {
        Error::new("the checks were cancelled", "run them again when you are ready")
    })?;
    context.report(|| json!(verification), || checks::lines(&verification, true).join("\n"))?;
    Ok(if verification.is_green() { 0 } else { crate::NOT_GREEN })
}
