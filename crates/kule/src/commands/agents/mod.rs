mod login;
mod trial;

use kule_engine::{Download, Known, Listed, Result, escape, shown};
use serde_json::{Value, json};

pub use self::login::sign_in;
use crate::console::busy;
use crate::context::Context;
use crate::show::profile;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the agents, and why the ones that cannot run cannot [default]
    List,
    /// Show what an agent's profile opens in the sandbox
    Show { name: String },
    /// List the agents of the ACP registry
    Registry,
    /// Add an agent from the ACP registry as a draft profile
    Add { id: String },
    /// Run a profile once in an empty folder, and see what the sandbox refused it
    Try {
        name: String,
        /// Add what the trial suggests to the profile, which then waits for approval again
        #[arg(long)]
        apply: bool,
    },
    /// Let one of your profiles run, as it stands now
    Approve { name: String },
    /// Take an approval back
    Revoke { name: String },
    /// Take one of your profiles out of agents.toml
    Remove { name: String },
    /// Sign an agent in, by its own flow
    Login {
        name: String,
        /// With a code to type, for a machine that has no browser
        #[arg(long)]
        device_code: bool,
        /// One of the ways that the agent offers over ACP
        #[arg(long, value_name = "ID")]
        method: Option<String>,
    },
}

const FETCHING: &str = "reading the ACP registry";

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    match args.command.unwrap_or(Command::List) {
        Command::List => list(context),
        Command::Show { name } => {
            let known = context.engine.agent(&name)?;
            context.report(|| as_json(&known), || profile::text(&known))
        }
        Command::Registry => {
            let registry = busy(FETCHING, || context.engine.acp_registry())?;
            let stale = "\n(the registry could not be reached; as last read)";
            let lines = registry.agents.iter().map(registry_line);
            context.report(
                || json!({"agents": registry.agents, "is_stale": registry.is_stale}),
                || lines.chain(registry.is_stale.then(|| stale.into())).collect(),
            )
        }
        Command::Add { id } => add(&id, context),
        Command::Try { name, apply } => trial::run(&name, apply, context),
        Command::Approve { name } => {
            let known = context.engine.own_agent(&name)?;
            context.engine.approve_agent(&known)?;
            let known = Known { is_approved: true, ..known };
            let approved =
                format!("approved {name} as it stands; a change to it needs approval again");
            context.report(|| as_json(&known), || format!("{}\n{approved}", profile::text(&known)))
        }
        Command::Revoke { name } => {
            context.engine.revoke_agent(&name)?;
            context.report(|| json!({"name": name}), || format!("{name} is no longer approved"))
        }
        Command::Remove { name } => {
            context.engine.remove_agent(&name)?;
            context.report(|| json!({"name": name}), || format!("removed {name}"))
        }
        Command::Login { name, device_code, method } => {
            let is_new = sign_in(context, &name, device_code, method.as_deref())?;
            let state = if is_new { "is signed in" } else { "keeps the login that it had" };
            context.report(|| json!({"name": name, "is_new": is_new}), || format!("{name} {state}"))
        }
    }
}

pub fn as_json(known: &Known) -> Value {
    let mut json = json!(known);
    json["held"] = json!(known.held());
    json["warnings"] =
        json!(known.profile.iter().flat_map(|profile| profile.warnings()).collect::<Vec<_>>());
    json
}

fn list(context: &Context) -> Result<u8> {
    let agents = context.engine.agents()?;
    let line = |known: &Known| {
        let origin = &known.origin;
        let held = known.held().map(|why| format!(", held: {why}")).unwrap_or_default();
        escape(format!("{:16} {origin}{held}", known.name)) + "\n"
    };
    let own = format!(
        "\nAdd your own in {} (format: kule agents show claude-code).",
        shown(&context.engine.profiles_path())
    );
    context.report(
        || agents.iter().map(as_json).collect(),
        || agents.iter().map(line).chain([own]).collect(),
    )
}

fn registry_line(Listed { id, version, command, download, .. }: &Listed) -> String {
    let start = match (download, command) {
        (Some(download), _) => format!("download, then {}", download.program),
        (None, Some(command)) => kule_engine::command_line(command),
        (None, None) => "not for this system".into(),
    };
    escape(format!("{id:22} {version:10} {start}")) + "\n"
}

fn add(id: &str, context: &mut Context) -> Result<u8> {
    let registry = busy(FETCHING, || context.engine.acp_registry())?;
    let listed = registry.find(id)?;
    context.engine.add_agent(listed)?;
    let download = listed.download.iter().flat_map(Download::steps);
    let added = format!(
        "added {id}, opening nothing yet; next: kule agents try {id} --apply, then kule agents approve {id}"
    );
    context.report(
        || json!(listed),
        || download.chain([added]).map(|line| escape(line) + "\n").collect(),
    )
}
