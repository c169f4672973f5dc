//! Runs a command against a scripted Claude, so that `kule run` can be tried with no account.

#![allow(clippy::print_stderr)]

use std::env;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;

use kule_testkit::{Internet, MADE_UP_KEY, Model, Reply};
use serde_json::json;

const USAGE: &str = "usage: scripted-model FOLDER -- COMMAND [ARG...]
Whatever the prompt, the model writes NOTES.md in FOLDER and counts its lines.";

fn main() -> ExitCode {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    let outcome = match &args[..] {
        [folder, dashes, program, args @ ..] if dashes == "--" => {
            run(Path::new(folder), Command::new(program).args(args))
        }
        _ => Err(USAGE.into()),
    };
    outcome.unwrap_or_else(|message| {
        eprintln!("scripted-model: {message}");
        ExitCode::from(2)
    })
}

fn run(folder: &Path, command: &mut Command) -> Result<ExitCode, String> {
    let folder = folder.canonicalize().map_err(|error| format!("{}: {error}", folder.display()))?;
    let internet = Internet::start().host("api.anthropic.com", notes_model(&folder));
    // Ctrl-C is the command's to handle, and it needs the model until it has.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())
        .map_err(|error| error.to_string())?;
    let status = command.envs(internet.env()).env("ANTHROPIC_API_KEY", MADE_UP_KEY).status();
    let status = status.map_err(|error| format!("{}: {error}", command.get_program().display()))?;
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    Ok(ExitCode::from(code as u8))
}

fn notes_model(folder: &Path) -> Model {
    let notes = folder.join("NOTES.md").display().to_string();
    let count = format!("wc -l '{}'", notes.replace('\'', r"'\''"));
    let content = "# Notes\n\nWritten by a scripted model.\n";
    let replies = vec![
        Reply::tool("Write", json!({"file_path": notes, "content": content}))
            .saying("I will add the notes."),
        Reply::tool("Bash", json!({"command": count, "description": "Count the lines"})),
        Reply::text("That is the end of my script."),
    ];
    Model::new("", replies)
}
