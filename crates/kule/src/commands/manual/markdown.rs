//! The command reference, as `docs/commands.md` holds it.

use std::collections::HashMap;

use clap::{Arg, ArgAction, Command};

use super::{children, examples, usage};

const TOP: &str = "# Commands

This page is what `kule manual` prints. `kule COMMAND --help` and `man kule-COMMAND` have its parts.";

/// `commands` starts with `kule` itself.
pub fn page(commands: &[&Command]) -> String {
    let mut described = HashMap::new();
    let sections = commands.iter().flat_map(|command| section(command, &mut described));
    [TOP.to_owned()].into_iter().chain(sections).collect::<Vec<_>>().join("\n\n")
}

/// `described` has the row of each option so far, with the link to the first command that had it.
fn section(command: &Command, described: &mut HashMap<String, String>) -> Vec<String> {
    let (name, about) = (name(command), command.get_long_about().or(command.get_about()));
    let depth = name.split(' ').count().max(2);
    let mut blocks = vec![format!("{} {name}", "#".repeat(depth))];
    blocks.extend(about.map(|about| format!("{}.", prose(about).trim_end_matches('.'))));
    blocks.push(verbatim(&usage(command).join("\n")));
    let row = |child: &Command| {
        format!("| {} | {} |", link(child), cell(child.get_about().unwrap_or_default()))
    };
    blocks.extend(table("Command", children(command).map(row).collect()));

    let (mut rows, mut repeated) = (Vec::new(), Vec::new());
    for argument in command.get_arguments().filter(|argument| is_listed(argument)) {
        let row = format!("| `{}` | {} |", spelling(argument), meaning(argument));
        match described.get(&row) {
            Some(_) if argument.is_global_set() => {}
            Some(first) if !argument.is_positional() => repeated.push((first.clone(), argument)),
            _ => {
                described.insert(row.clone(), link(command));
                rows.push(row);
            }
        }
    }
    blocks.extend(table("Argument", rows));
    repeated.sort_by(|one, other| one.0.cmp(&other.0));
    for group in repeated.chunk_by(|one, next| one.0 == next.0) {
        let names = group.iter().filter_map(|(_, option)| option.get_long());
        let names = Vec::from_iter(names.map(|name| format!("`--{name}`")));
        blocks.push(format!("As for {}: {}.", group[0].0, names.join(", ")));
    }
    blocks.extend(examples(command).map(|text| verbatim(&text)));
    blocks
}

fn name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

fn link(command: &Command) -> String {
    let name = name(command);
    format!("[`{}`](#{})", name.trim_start_matches("kule "), name.replace(' ', "-"))
}

fn is_listed(argument: &Arg) -> bool {
    !argument.is_hide_set() && !matches!(argument.get_action(), ArgAction::Help)
}

fn spelling(argument: &Arg) -> String {
    let short = argument.get_short().filter(|_| argument.get_long().is_some());
    let short = short.map(|letter| format!("-{letter}, ")).unwrap_or_default();
    format!("{short}{argument}").replace('|', r"\|")
}

fn meaning(argument: &Arg) -> String {
    let help = argument.get_long_help().or(argument.get_help()).unwrap_or_default();
    let mut parts = vec![cell(help)];
    if argument.get_action().takes_values() {
        let defaults = argument.get_default_values().iter();
        parts[0].extend(defaults.map(|value| format!(" [default: {}]", value.display())));
        parts.extend(argument.get_possible_values().iter().map(|value| {
            let help = value.get_help().map(|help| format!(": {}", cell(help)));
            format!("`{}`{}", value.get_name(), help.unwrap_or_default())
        }));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("<br>")
}

fn table(heading: &str, rows: Vec<String>) -> Option<String> {
    (!rows.is_empty()).then(|| format!("| {heading} | |\n|---|---|\n{}", rows.join("\n")))
}

fn verbatim(text: &str) -> String {
    format!("```text\n{}\n```", text.trim_end())
}

fn cell(text: impl ToString) -> String {
    prose(text).replace('|', r"\|").replace('\n', " ")
}

/// Help has Markdown's backquotes, and outside them no other markup.
fn prose(text: impl ToString) -> String {
    let (mut escaped, mut is_code) = (String::new(), false);
    for letter in text.to_string().chars() {
        is_code ^= letter == '`';
        escaped.extend((!is_code && "<*~$".contains(letter)).then_some('\\'));
        escaped.push(letter);
    }
    escaped
}
