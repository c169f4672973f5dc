use clap::CommandFactory;
use clap_complete::aot::{Shell, generate};
use kule_engine::Result;

use crate::{Cli, console};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kule completions bash > ~/.local/share/bash-completion/completions/kule
  kule completions zsh > ~/.zfunc/_kule     with ~/.zfunc in your fpath
  kule completions fish > ~/.config/fish/completions/kule.fish")]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: Args) -> Result<u8> {
    // The generator panics if a write fails, as one to a pipe can.
    let mut script = Vec::new();
    generate(args.shell, &mut Cli::command(), "kule", &mut script);
    let script = String::from_utf8_lossy(&script);
    match args.shell {
        // The generator leaves the colon in `HOST[:PORT]` bare, and zsh would run what follows it.
        Shell::Zsh => console::print(script.replace("[:", r"[\:")),
        _ => console::print(script),
    }
    .map(|()| 0)
}
