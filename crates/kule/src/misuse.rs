//! What to tell a user whose command line does not parse.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Subcommand};
use kule_engine::{Error, quoted};

use crate::Cli;
use crate::commands::Command;

/// Commands that people bring from git and other tools, and what Kule has for each.
#[rustfmt::skip]
const HABITS: [(&[&str], &str); 12] = [
    (&["add", "stage"], "nothing is staged; `kule commit` applies all changes, and `kule commit -- PATH…` some"),
    (&["init", "setup", "start", "clone"], "a project needs no set-up; `kule exec -- COMMAND` or `kule run PROMPT` starts a task"),
    (&["apply", "accept", "approve", "merge"], "`kule commit` applies a task's changes to your folder"),
    (&["push"], "`kule commit --branch NAME` makes a git branch, which you can push"),
    (&["pull", "fetch", "rebase"], "`kule sync` brings your folder's newer changes into a task"),
    (&["reset", "restore", "discard", "clean", "stash"], "`kule rollback` throws a task's changes away, and `kule rewind` goes back to a step"),
    (&["revert"], "`kule undo` takes a commit back"),
    (&["branch", "checkout", "switch", "fork"], "`kule list` shows the tasks, `kule shell TASK` goes into one, and `kule new --from TASK` forks it"),
    (&["show", "review"], "`kule status` and `kule diff` show a task's changes"),
    (&["remove", "delete"], "`kule rm TASK` removes a task"),
    (&["login"], "`kule agents login NAME` signs an agent in"),
    (&["version"], "use `kule --version`"),
];

pub fn explain(error: &clap::Error) -> Error {
    let text = error.render().to_string();
    let paragraph = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let what = Vec::from_iter(paragraph.split_whitespace())
        .join(" ")
        .replace("the following required arguments were not provided:", "missing");
    let (line, words) = (command_line(), Vec::from_iter(words()));
    // clap puts the likeliest last.
    let last = |kind| match error.get(kind)? {
        ContextValue::String(word) => Some(word.as_str()),
        ContextValue::Strings(words) => words.last().map(String::as_str),
        _ => None,
    };
    let (word, command) =
        (last(ContextKind::InvalidArg).unwrap_or_default(), line.split(' ').nth(1));
    let is_flag = word.starts_with('-');
    let hint = match (error.kind(), command) {
        (ErrorKind::InvalidSubcommand, _) => {
            let typed = last(ContextKind::InvalidSubcommand).unwrap_or_default();
            let similar = last(ContextKind::SuggestedSubcommand);
            instead_of(typed)
                .filter(|_| command.is_none())
                .or(similar.map(|similar| format!("did you mean `{line} {similar}`?")))
        }
        (ErrorKind::UnknownArgument, _) if let Some(flag) = last(ContextKind::SuggestedArg) => {
            Some(format!("did you mean {flag}?"))
        }
        (ErrorKind::UnknownArgument | ErrorKind::MissingRequiredArgument, Some("exec"))
            if !(is_flag && words.iter().any(|word| word == "--")) =>
        {
            Some("put the command after `--`, as in `kule exec -- make test`; see `kule exec --help`".into())
        }
        (ErrorKind::UnknownArgument, Some("diff" | "commit" | "rollback" | "history" | "home")) if !is_flag => {
            Some(format!("paths go after `--`; see `{line} --help`"))
        }
        (ErrorKind::UnknownArgument, Some("commit")) if word == "-a" || word == "--all" => {
            Some("`kule commit` applies all changes by itself".into())
        }
        (ErrorKind::UnknownArgument, Some("shell")) if !is_flag => {
            Some("`kule exec -- COMMAND` runs one command".into())
        }
        (ErrorKind::MissingRequiredArgument, Some("rewind")) => {
            Some("give a step from `kule steps`, as in `kule rewind --to 1`".into())
        }
        (ErrorKind::InvalidValue, _) if word.starts_with("--allow ") && is_like_host(last(ContextKind::InvalidValue)) => {
            Some("for a host, use --allow-host".into())
        }
        _ => None,
    };
    Error::new(what, hint.unwrap_or_else(|| format!("see `{line} --help`")))
}

/// The command that was typed, whether or not the rest parses.
pub fn command_name() -> Option<String> {
    words().find(|word| Command::has_subcommand(word))
}

/// Such as `kule secrets add`.
fn command_line() -> String {
    let (mut command, mut line) = (Cli::command(), "kule".to_owned());
    command.build();
    let mut command = &command;
    for word in words().take_while(|word| word != "--").filter(|word| word != "help") {
        if let Some(inner) = command.find_subcommand(&word) {
            (command, line) = (inner, format!("{line} {}", inner.get_name()));
        }
    }
    line
}

fn words() -> impl Iterator<Item = String> {
    std::env::args_os().skip(1).filter_map(|word| word.into_string().ok())
}

fn instead_of(typed: &str) -> Option<String> {
    let habit = HABITS.iter().find(|(names, _)| names.contains(&typed));
    let as_prompt =
        || typed.contains(' ').then(|| format!("for a prompt, use `kule run {}`", quoted(typed)));
    habit.map(|(_, hint)| hint.to_string()).or_else(as_prompt)
}

fn is_like_host(value: Option<&str>) -> bool {
    value.is_some_and(|value| value.contains(['.', ':']))
}
