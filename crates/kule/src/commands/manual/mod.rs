//! `kule manual`: the help of every command, as one page or as man pages.

mod markdown;
mod roff;

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};
use kule_engine::{Error, Result, shown};

use crate::{Cli, console};

#[derive(clap::Args)]
pub struct Args {
    /// Write a man page for each command into this folder, such as ~/.local/share/man/man1
    #[arg(long, value_name = "FOLDER")]
    man_pages: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<u8> {
    let mut kule = Cli::command().disable_help_subcommand(true);
    kule.build();
    let commands = with_descendants(&kule);
    match args.man_pages {
        Some(folder) => write_pages(&commands, &folder).map_err(|error| {
            let message = format!("cannot write man pages in {}: {error}", shown(&folder));
            Error::new(message, "name a folder that you can write in")
        }),
        None => console::print(markdown::page(&commands)),
    }
    .map(|()| 0)
}

fn with_descendants(command: &Command) -> Vec<&Command> {
    [command].into_iter().chain(children(command).flat_map(with_descendants)).collect()
}

fn children(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|child| !child.is_hide_set())
}

fn write_pages(commands: &[&Command], folder: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    commands.iter().try_for_each(|command| roff::write(command, folder))
}

/// One line for each way to call it.
fn usage(command: &Command) -> Vec<String> {
    let text = command.clone().render_usage().to_string();
    text.trim_start_matches("Usage:").lines().map(|line| line.trim().to_owned()).collect()
}

/// What its help ends with, which is laid out for a terminal.
fn examples(command: &Command) -> Option<String> {
    command.get_after_long_help().or(command.get_after_help()).map(ToString::to_string)
}
