use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kule_engine::{Errand, Openings, Result, Task};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::launch;
use crate::context::{Context, TaskArg};
use crate::relay::signals;
use crate::show::checks;
use crate::{asker, console};

pub fn run(typed: TaskArg, context: &Context) -> Result<u8> {
    let (engine, task) = (&context.engine, context.task(&typed)?);
    confirm_found(context, &task)?;
    let starts = &mut |name: &str| {
        if !context.json {
            console::tell(checks::starting(name));
        }
    };
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let cancel = is_cancelled.clone();
    let _catching =
        signals::catch(&[SIGINT, SIGTERM, SIGHUP], move |_| cancel.store(true, SeqCst))?;
    let errand = Errand {
        openings: &attended(context, &task)?,
        is_cancelled: &|| is_cancelled.load(SeqCst),
    };
    let verification = engine.verify_all(&task, errand, starts)?;
    context.report(|| json!(verification), || checks::lines(&verification, true).join("\n"))?;
    Ok(if verification.is_green() { 0 } else { crate::NOT_GREEN })
}

/// For a command of the project's, whose questions go to the user.
pub fn attended(context: &Context, task: &Task) -> Result<Openings> {
    let notices = Some(asker::start(context, &task.id)?.0);
    Ok(Openings { notices, patience: launch::usual_patience(context), ..Openings::default() })
}

/// On a terminal, asks once about the checks that Kule found by itself.
pub fn confirm_found(context: &Context, task: &Task) -> Result<()> {
    let asks = console::is_attended() && !context.json;
    let found = if asks { context.engine.checks_to_confirm(task)? } else { Vec::new() };
    if found.is_empty() {
        return Ok(());
    }
    let lines: String =
        found.iter().map(|(name, command)| format!("\n  {name} = \"{command}\"")).collect();
    console::tell(format!(
        "Kule found these checks. Others go under [checks] in .kule/project.toml.{lines}"
    ));
    loop {
        let are_wanted =
            match console::ask("Run them, in the sandbox, to see when work is done? [Y/n]")
                .as_deref()
            {
                Some("" | "y" | "yes") => true,
                Some("n" | "no") => false,
                Some(_) => continue,
                None => return Ok(()),
            };
        return context.engine.confirm_checks(task, &found, are_wanted);
    }
}
