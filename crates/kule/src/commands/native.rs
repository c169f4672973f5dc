//! `kule claude` and its like: an agent's own terminal interface, in a task.

use std::ffi::OsString;

use kule_engine::{Error, Face, Result};

use super::agents::sign_in;
use super::exec::{self, Setting};
use super::launch::{self, Options};
use crate::console;
use crate::context::Context;
use crate::show::style::DIM;

#[derive(clap::Args)]
pub struct Args {
    /// Go on in this task [default: $KULE_TASK, else a new task]
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    options: Options,
    /// For the agent. After `--` they may have the names of Kule's own options
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// `command` is Kule's own, and `name` the agent's.
pub fn run(
    (command, name): (&str, &str),
    Args { task, mut options, arguments }: Args,
    context: &mut Context,
) -> Result<u8> {
    if options.resume && arguments.first().is_some_and(is_setting) {
        return Err(Error::new(
            "-c goes on in this folder's task, and takes no value",
            format!("put the agent's own options after `--`: kule {command} -- -c NAME=VALUE"),
        ));
    }
    let ready = |context: &mut Context| {
        launch::agent(context, Some(name), Face::Terminal(arguments.clone()))
    };
    let mut agent = ready(context)?;
    // Its own sign-in screen could open no browser.
    let question = format!("{name} has no login and no API key here. Sign in first? [y/n]");
    if agent.is_signed_out
        && console::is_attended()
        && console::ask(&question).is_some_and(|answer| answer.starts_with('y'))
    {
        sign_in(context, name, false, None)?;
        agent = ready(context)?;
    }
    let workspace = context.place.workspace().to_owned();
    if options.resume && arguments.is_empty() && context.engine.can_resume(&agent, &workspace) {
        agent
            .argv
            .extend(agent.terminal.iter().flat_map(|terminal| &terminal.resume).map(Into::into));
        // A conversation outlives a task that held nothing.
        options.resume = !context.engine.tasks_here(&context.place)?.is_empty();
    }
    let setting = Setting { task, options, quiet: false, agent: None };
    let code = exec::run_in(setting, agent.argv.clone(), Some(agent.clone()), context)?;
    if context.can_ask() && context.engine.can_resume(&agent, &workspace) {
        console::tell(format!(
            "{DIM}`kule {command} -c` resumes the conversation. Without `kule`, it would run outside the sandbox.{DIM:#}"
        ));
    }
    Ok(code)
}

/// Like Codex's `-c model=o3`.
fn is_setting(word: &OsString) -> bool {
    let name = word.to_str().and_then(|word| Some(word.split_once('=')?.0));
    name.is_some_and(|name| !name.starts_with('-') && !name.contains(' '))
}
