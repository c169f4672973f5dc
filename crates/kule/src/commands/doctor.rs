use kule_engine::{Finding, Health, Result, escape, shown};
use serde_json::json;

use crate::console::busy;
use crate::context::Context;
use crate::show::style::{BOLD, GREEN, RED, YELLOW};

pub fn run(context: &mut Context) -> Result<u8> {
    let checkup = busy("trying the sandbox", || context.engine.check_up(&context.place))?;
    let project = checkup
        .project
        .iter()
        .map(|findings| (format!("Project {}", shown(context.place.workspace())), findings));
    let sections =
        [("Sandbox".into(), &checkup.boundaries), ("This machine".into(), &checkup.machine)];
    let section = |(title, findings): (String, &Vec<Finding>)| {
        format!("{BOLD}{title}{BOLD:#}\n{}", findings.iter().map(lines).collect::<String>())
    };
    context
        .report(|| json!(checkup), || sections.into_iter().chain(project).map(section).collect())?;
    Ok(if checkup.is_sound() { 0 } else { crate::FAILED })
}

fn lines(Finding { health, what, fix }: &Finding) -> String {
    // A fix that is a script is not indented, so that it can be pasted.
    let (style, word, indent) = match health {
        Health::Ok => (GREEN, "ok", 8),
        Health::Note => (YELLOW, "note", 8),
        Health::Fail => (RED, "FAIL", 0),
    };
    let fix: String = fix.iter().map(|line| format!("{:indent$}{}\n", "", escape(line))).collect();
    format!("  {style}{word:4}{style:#}  {}\n{fix}", escape(what))
}
