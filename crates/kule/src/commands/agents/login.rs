//! `kule agents login`: the agent's own flow, in a sandbox, with the user's browser outside.

use std::time::Duration;

use kule_engine::{Beside, Browser, Error, Face, Openings, Result, Work, escape};

use crate::asker;
use crate::commands::{exec, launch};
use crate::console;
use crate::context::Context;

/// Returns whether it has a new login. An agent exits with 0 even if the user gives up.
pub fn sign_in(
    context: &mut Context,
    name: &str,
    device_code: bool,
    method: Option<&str>,
) -> Result<bool> {
    let vendor = context.engine.agent(name)?.profile.and_then(|profile| profile.vendor());
    let program = vendor.filter(|_| method.is_none()).and_then(|vendor| {
        vendor.device_sign_in.clone().filter(|_| device_code).or(vendor.sign_in.clone())
    });
    let (is_program, workspace) = (program.is_some(), context.place.workspace().to_owned());
    let face = program.map_or(Face::Acp, Face::Program);
    let agent = launch::agent(context, Some(name), face)?.signing_in(&workspace, !device_code);

    let scratch = context.engine.scratch()?;
    let (task, browser) = (&scratch.task, context.engine.browser(&scratch.task, &agent));
    let patience = launch::usual_patience(context);
    let openings = Openings { without_secrets: true, patience, ..Openings::default() };
    let failure = |why: &str| {
        let hint = if device_code {
            "try again"
        } else {
            "try again; with no browser here, add --device-code"
        };
        Error::new(format!("{name} did not sign in: {why}"), hint)
    };
    let before = context.engine.login_time(&agent)?;
    Beside::during(
        |work| show_pages(browser, &work),
        || {
            let on_terminal = if is_program {
                Some(agent.clone())
            } else {
                let (notices, _stage) = asker::start(context, &task.id)?;
                let openings = Openings { notices: Some(notices), ..openings.clone() };
                kule_conversation::sign_in(&context.engine, task, &agent, openings, method)?
            };
            let Some(agent) = on_terminal else { return Ok(()) };
            let ended = exec::execute(context, task, agent.argv.clone(), Some(agent), openings)?;
            match ended.exit?.code() {
                0 => Ok(()),
                code => Err(failure(&format!("it exited with {code}"))),
            }
        },
    )?;
    match context.engine.login_time(&agent)? {
        _ if agent.profile.login.is_empty() => Ok(true),
        None => Err(failure("it saved no login")),
        after => Ok(after != before),
    }
}

fn show_pages(mut browser: Browser, signing_in: &Work) {
    while signing_in.outlasts(Duration::from_millis(50)) {
        let Some((page, is_own)) = browser.next_page() else { continue };
        let is_open = is_own && open::that_detached(&page).is_ok();
        let what = match (is_open, is_own) {
            (true, _) => "opened",
            (_, true) => "open this in your browser:",
            _ => "not opened, since it is on none of the agent's hosts:",
        };
        // The terminal may be raw.
        console::tell(format!("kule: {what} {}\r", escape(&page)));
    }
}
