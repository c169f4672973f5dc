use std::io::{self, IsTerminal, Read};

use kule_engine::{Error, MAX_SECRET, Result, SecretInfo};
use serde_json::json;

use crate::console::busy;
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Args {
    /// List the secrets, without their values
    List,
    /// Keep a secret that tasks can use and never see; the value comes from a hidden prompt or stdin
    Add {
        /// The variable in which tasks get its placeholder
        name: String,
        /// A host that may be sent it
        #[arg(long, required = true, num_args = 1..)]
        host: Vec<String>,
        /// Only for downloads and git fetches
        #[arg(long)]
        fetch_only: bool,
        /// Catches a value, which clap's own error would repeat.
        #[arg(hide = true)]
        value: Vec<String>,
    },
    /// Stop masking one value of this folder's .env files
    Reveal { name: String },
    /// Remove a secret
    Remove { name: String },
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    match args {
        Args::List => context.list(&context.engine.secrets()?, "no secrets", line),
        Args::Add { value, .. } if !value.is_empty() => Err(Error::new(
            "a secret's value does not go on the command line, where other programs can read it",
            "leave it out, and Kule asks for it",
        )),
        Args::Add { name, host, fetch_only, .. } => {
            let info = SecretInfo::new(&name, &host, fetch_only)?;
            let info = context.engine.add_secret(info, &read_value(&name)?)?;
            context.report(
                || json!(info),
                || {
                    format!(
                        "{}Its hosts ask like any other; `kule rules allow HOST` opens one.",
                        line(&info)
                    )
                },
            )
        }
        Args::Reveal { name } => {
            let workspace = context.engine.workspace_here(&context.place)?;
            let rule = busy("looking for it", || context.engine.reveal(&workspace, &name))?;
            let text = format!(
                "new tasks of this folder see {name}, and `kule sync` shows it to an old one; \
                 `kule rules forget {}` masks it again",
                rule.id
            );
            context.report(|| json!(rule), || text)
        }
        Args::Remove { name } => {
            context.engine.remove_secret(&name)?;
            context.report(|| json!({"name": name}), || format!("removed {name}"))
        }
    }
}

fn read_value(name: &str) -> Result<String> {
    let mut value = String::new();
    let read = match io::stdin().is_terminal() {
        true => rpassword::prompt_password(format!("Value of {name} (hidden): ")),
        false => io::stdin().take(2 * MAX_SECRET as u64).read_to_string(&mut value).map(|_| value),
    };
    read.map_err(|error| {
        Error::new(
            format!("cannot read the value: {error}"),
            "type it, or pipe it in as UTF-8 text",
        )
    })
}

fn line(info: &SecretInfo) -> String {
    let hosts = info.hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let (only, kept) = (
        if info.fetch_only { ", to fetch only" } else { "" },
        if info.in_keychain { "the keychain" } else { "a file in Kule's home" },
    );
    format!("{}  for {hosts}{only}  (in {kept})\n", info.name)
}
