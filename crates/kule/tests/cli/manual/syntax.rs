//! Checking `kule` commands that are not run.

use kule_testkit::{Outcome, World};

/// Kule opens its home once it has parsed a command, so this one stops it right there.
const NO_HOME: &str = "/dev/null/no-home";

/// What is wrong with each `kule` command of a script.
pub fn check_script(world: &World, script: &str) -> Vec<String> {
    let script = script.replace("\\\n", " ");
    let lines = script.lines().map(|line| line.trim_start().trim_start_matches("$ "));
    let check = |arguments: Vec<String>| {
        let Outcome { code, stderr, .. } = without_home(world, &arguments);
        (code != 0 && !stderr.contains(NO_HOME)).then(|| format!("kule {arguments:?}: {stderr}"))
    };
    lines.flat_map(commands_in).filter_map(check).collect()
}

/// Prose may name a command in part, or with words such as `TASK`. Its subcommands and flags must exist.
pub fn check_mention(world: &World, span: &str) -> Option<String> {
    let words = span.strip_prefix("kule ")?.split(' ').map(|word| word.trim_matches(['[', ']']));
    let words: Vec<&str> = words.take_while(|word| *word != "--").collect();
    let names = words.iter().take_while(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    let arguments: Vec<String> = names.chain(&["--help"]).map(|word| word.to_string()).collect();
    let help = without_home(world, &arguments);
    let is_known = |flag: &&str| help.stdout.split([' ', ',', '\n']).any(|word| word == *flag);
    let has_flags = words.iter().filter(|word| word.starts_with('-')).all(is_known);
    (help.code != 0 || !has_flags).then(|| format!("there is no `{span}`"))
}

fn without_home(world: &World, arguments: &[String]) -> Outcome {
    Outcome::of(world.command(r#"kule "$@""#).arg("-").args(arguments).env("KULE_HOME", NO_HOME))
}

/// The arguments of each `kule` in a line.
fn commands_in(line: &str) -> Vec<Vec<String>> {
    let words: Vec<String> = shlex::Shlex::new(&line.replace("$(kule ", " ; kule ")).collect();
    let is_operator =
        |word: &String| word.trim_start_matches(['1', '2']).starts_with(['|', '&', ';', '<', '>']);
    let arguments = |command: &[String]| {
        let mut words = command.iter().skip_while(|word| word.contains('='));
        let arguments = words.clone().skip(1).map(|word| word.trim_end_matches([')', ';']).into());
        matches!(&**words.next()?, "kule" | "scripts/kule").then(|| arguments.collect())
    };
    words.split(is_operator).filter_map(arguments).collect()
}
