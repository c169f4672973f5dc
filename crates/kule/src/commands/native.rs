//! `kule claude` and its like: an agent's own terminal interface, in a task.

use std::ffi::OsString;

use kule_engine::{Face, Result};

use super::agents::sign_in;
use super::exec::{self, Setting};
use super::launch::{self, Options};
use crate::console;
use crate::context::Context;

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

pub fn run(
    name: &str,
    Args { task, options, arguments }: Args,
    context: &mut Context,
) -> Result<u8> {
    let setting = Setting { task, options, quiet: false, agent: None };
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
    exec::run_in(setting, agent.argv.clone(), Some(agent), context)
}
