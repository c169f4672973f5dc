use std::path::PathBuf;

use kule_engine::{Extension, Known, Result, count, escape};
use serde_json::{Value, json};

use super::agents;
use crate::context::Context;
use crate::show::profile::{self, note, rows};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List the extensions, and why the ones that are held are
    List,
    /// Install a folder with a kule-extension.toml; nothing in it runs until you approve it
    Install { path: PathBuf },
    /// Show what an extension brings
    Show { name: String },
    /// Let an extension's agents and servers run, as it stands now
    Approve { name: String },
    /// Take an approval back
    Revoke { name: String },
    /// Remove an extension; its own folder stays
    Remove { name: String },
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let engine = &mut context.engine;
    let (name, done) = match args {
        Args::List => {
            let all = engine.extensions()?;
            let lines = all.iter().map(line).chain(all.is_empty().then(|| "no extensions".into()));
            return context.report(|| all.iter().map(as_json).collect(), || lines.collect());
        }
        Args::Show { name } => {
            let (extension, agents) = engine.extension(&name)?;
            return show(context, &extension, &agents, "");
        }
        Args::Approve { name } => {
            let (mut extension, agents) = engine.extension(&name)?;
            engine.approve_extension(&extension, &agents)?;
            extension.is_approved = true;
            let done =
                format!("\napproved {name} as it stands; a change to it needs approval again");
            return show(context, &extension, &agents, &done);
        }
        Args::Install { path } => {
            let name = engine.install_extension(&context.place.outside(&path))?;
            let next = format!("review it with kule ext show {name}, then kule ext approve {name}");
            (name.clone(), format!("installed {name}; {next}"))
        }
        Args::Revoke { name } => {
            engine.revoke_extension(&name)?;
            (name.clone(), format!("{name} is no longer approved"))
        }
        Args::Remove { name } => {
            engine.remove_extension(&name)?;
            (name.clone(), format!("removed {name}"))
        }
    };
    context.report(|| json!({"name": name}), || done)
}

fn line(extension: &Extension) -> String {
    let manifest = &extension.manifest;
    let state = extension.held().map_or("approved".into(), |why| format!("held: {why}"));
    let (agents, servers) =
        (count(manifest.agents.len(), "agent"), count(manifest.servers.len(), "server"));
    escape(format!("{:16} {agents}, {servers}, {state}", extension.name)) + "\n"
}

fn as_json(extension: &Extension) -> Value {
    let mut json = json!(extension);
    json["held"] = json!(extension.held());
    json
}

fn show(context: &Context, extension: &Extension, agents: &[Known], done: &str) -> Result<u8> {
    // Only the extension as a whole waits for approval.
    let agents = agents.iter().map(|known| Known { is_approved: true, ..known.clone() });
    let manifest = &extension.manifest;
    let mut text = rows(extension.rows());
    text.extend(agents.clone().map(|known| format!("\n{}", profile::text(&known))));
    for server in &manifest.servers {
        text += &format!("\n[[mcp]]  {}\n", escape(&server.name));
        text += &rows(kule_engine::server_rows(server));
    }
    text.extend(extension.warning().map(|warning| note("warning", warning)));
    text.extend(extension.held().map(|why| note("held", &why)));
    let json = || {
        let mut json = as_json(extension);
        json["agents"] = agents.map(|known| agents::as_json(&known)).collect();
        json
    };
    context.report(json, || text + done)
}
