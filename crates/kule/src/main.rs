//! The `kule` command.

mod asker;
mod chat;
mod commands;
mod console;
mod context;
mod desktop;
mod editor;
mod misuse;
mod permits;
mod relay;
mod show;
mod slash;
mod stdin;
mod stepper;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind::{
    DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand, DisplayVersion,
};
use clap::{CommandFactory, FromArgMatches, Parser};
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
    let failed = failure_code(misuse::command_name().as_deref());
    let outcome = parse().and_then(|cli| cli.command.run(|| Context::open(cli.home, cli.json)));
    ExitCode::from(outcome.unwrap_or_else(|error| {
        console::complain(&error);
        exit_code(&error, failed)
    }))
}

/// Exits once it has given help or the version.
fn parse() -> kule_engine::Result<Cli> {
    // Help is wrapped only for a terminal.
    let command = Cli::command();
    let command = if std::io::stdout().is_terminal() { command } else { command.term_width(0) };
    let parsed =
        command.try_get_matches().and_then(|mut found| Cli::from_arg_matches_mut(&mut found));
    parsed.map_err(|error| match error.kind() {
        DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand | DisplayVersion => error.exit(),
        _ => misuse::explain(&error),
    })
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

fn failure_code(command: Option<&str>) -> u8 {
    match command {
        Some("exec" | "shell" | "claude" | "codex" | "gemini") => EXEC_FAILED,
        _ => FAILED,
    }
}
