use kule_engine::{Errand, Error, Openings, Result, Task};
use serde_json::json;

use super::launch;
use crate::context::{Context, TaskArg};
use crate::relay::signals::Interruption;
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
    let interruption = Interruption::catch(|| {})?;
    let errand = Errand {
        openings: &attended(context, &task)?,
        is_cancelled: &|| interruption.exit_code().is_some(),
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
    let found =
        if context.can_ask() { context.engine.checks_to_confirm(task)? } else { Vec::new() };
    if found.is_empty() {
        return Ok(());
    }
    let lines: String =
        found.iter().map(|(name, command)| format!("\n  {name} = \"{command}\"")).collect();
    console::tell(format!(
        "Kule found these checks. Others go under [checks] in .kule/project.toml.{lines}"
    ));
    let interruption = Interruption::catch(|| {})?;
    let stands = || interruption.exit_code().is_none();
    loop {
        let question = "Run them, in the sandbox, to see when work is done? [Y/n]";
        let are_wanted = match console::ask_while(question, stands).as_deref() {
            Some("" | "y" | "yes") => true,
            Some("n" | "no") => false,
            Some(_) => continue,
            None if stands() => return Ok(()),
            None => return Err(Error::new("interrupted", "run it again, and answer y or n")),
        };
        return context.engine.confirm_checks(task, &found, are_wanted);
    }
}
