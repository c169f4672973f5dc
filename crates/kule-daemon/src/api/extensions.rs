//! Extensions: bundles of profiles and MCP servers.

use kule_engine::{Engine, Known, Result, escape};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::tasks::typed_folder;
use super::{Approval, Named, Nothing, changed_since_shown};
use crate::Daemon;

#[derive(Serialize, TS)]
pub struct ExtensionRow {
    name: String,
    /// The extension, and then each profile and server, with a heading and rows.
    parts: Vec<(String, Vec<(&'static str, String)>)>,
    warnings: Vec<String>,
    digest: String,
    is_approved: bool,
    flaw: Option<String>,
}

#[derive(Deserialize, TS)]
pub struct Install {
    folder: String,
}

pub fn list(_: &Daemon, engine: &mut Engine, _: Nothing) -> Result<Vec<ExtensionRow>> {
    let row = |name: String| {
        let (extension, agents) = engine.extension(&name)?;
        let profiles =
            agents.iter().map(|known| (format!("Agent {}", escape(&known.name)), known.rows()));
        let servers = extension.manifest.servers.iter().map(|server| {
            (format!("Server {}", escape(&server.name)), kule_engine::server_rows(server))
        });
        let warnings = agents
            .iter()
            .flat_map(|known: &Known| known.profile.iter().flat_map(|profile| profile.warnings()));
        Ok(ExtensionRow {
            parts: std::iter::once((String::new(), extension.rows()))
                .chain(profiles)
                .chain(servers)
                .collect(),
            warnings: warnings.chain(extension.warning().map(Into::into)).map(escape).collect(),
            flaw: extension.flaw.as_ref().map(escape),
            name,
            digest: extension.digest,
            is_approved: extension.is_approved,
        })
    };
    engine.extensions()?.into_iter().map(|extension| row(extension.name)).collect()
}

pub fn install(_: &Daemon, engine: &mut Engine, Install { folder }: Install) -> Result<String> {
    engine.install_extension(&typed_folder(&folder)?)
}

pub fn approve(_: &Daemon, engine: &mut Engine, Approval { name, digest }: Approval) -> Result<()> {
    let (extension, agents) = engine.extension(&name)?;
    if extension.digest == digest {
        engine.approve_extension(&extension, &agents)
    } else {
        Err(changed_since_shown("the extension"))
    }
}

pub fn revoke(_: &Daemon, engine: &mut Engine, Named { name }: Named) -> Result<()> {
    engine.revoke_extension(&name)
}

pub fn remove(_: &Daemon, engine: &mut Engine, Named { name }: Named) -> Result<()> {
    engine.remove_extension(&name)
}
