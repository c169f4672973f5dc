//! The `kule` command.

mod asker;
mod chat;
mod commands;
mod console;
mod context;
mod editor;
mod permits;
mod relay;
mod show;
mod slash;
mod stepper;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use kule_engine::{Error, ErrorKind};

use crate::commands::Command;
use crate::context::Context;

/// Run coding agents, or any command, on a copy of your project without trusting them.
#[derive(Parser)]
#[command(name = "kule", version, after_help = commands::EXAMPLES)]
struct Cli {
    /// Where Kule keeps its tasks [default: $KULE_HOME, else ~/.kule]
    #[arg(long, global = true, value_name = "FOLDER", help_heading = "Global options")]
    home: Option<PathBuf>,
    /// Report in JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

const FAILED: u8 = 2;
const HELD: u8 = 3;
const CONFLICT: u8 = 4;
const NOT_GREEN: u8 = 5;
/// A command that runs another leaves the low codes to that one.
const EXEC_FAILED: u8 = 125;

fn main() -> ExitCode {
    if let Some(served) = kule_engine::serve_if_helper() {
        return ExitCode::from(u8::from(served.is_err()));
    }
    if let Some(served) = kule_conversation::serve_if_tools() {
        return ExitCode::from(u8::from(served.is_err()));
    }
    if let Some(error) = kule_daemon::serve_if_starter() {
        console::complain(&error.into());
        return ExitCode::from(FAILED);
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return misused(&error),
    };
    let failed = failure_code(command_name().as_deref());
    let outcome = cli.command.run(|| Context::open(cli.home, cli.json));
    ExitCode::from(outcome.unwrap_or_else(|error| {
        console::complain(&error);
        exit_code(&error, failed)
    }))
}

fn exit_code(error: &Error, failed: u8) -> u8 {
    match error.kind {
        ErrorKind::Failed | ErrorKind::Ambiguous(_) => failed,
        ErrorKind::Held => HELD,
        ErrorKind::Conflict => CONFLICT,
        ErrorKind::NotGreen => NOT_GREEN,
        ErrorKind::CannotRun => 126,
        ErrorKind::NotFound => 127,
    }
}

fn misused(error: &clap::Error) -> ExitCode {
    if !error.use_stderr()
        || error.kind() == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
    {
        error.exit();
    }
    let command = command_name();
    let text = error.render().to_string();
    let what = text
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let tip = text.lines().find_map(|line| line.trim().strip_prefix("tip: ")).map(str::to_owned);
    let hint = match command.as_deref() {
        Some("exec") if error.kind() != clap::error::ErrorKind::ValueValidation => {
            "put the command after `--`, as in `kule exec -- make test`; see `kule exec --help`"
                .to_owned()
        }
        Some(command) => tip.unwrap_or_else(|| format!("see `kule {command} --help`")),
        None => tip.unwrap_or_else(|| "see `kule --help`".to_owned()),
    };
    console::complain(&Error::new(what, hint));
    ExitCode::from(failure_code(command.as_deref()))
}

fn command_name() -> Option<String> {
    let mut words = std::env::args_os().skip(1).filter_map(|word| word.into_string().ok());
    words.find(|word| <Command as clap::Subcommand>::has_subcommand(word))
}

fn failure_code(command: Option<&str>) -> u8 {
    match command {
        Some("exec" | "shell" | "claude" | "codex" | "gemini") => EXEC_FAILED,
        _ => FAILED,
    }
}
