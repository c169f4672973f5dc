//! `kule-extension.toml`: profiles and MCP servers that come with a folder.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::file::parse;
use crate::profile::{KEYS, flaw_of_command, is_variable};
use crate::{Mistake, Profile, is_name};

pub const MANIFEST: &str = "kule-extension.toml";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub version: Option<String>,
    pub description: Option<String>,
    #[serde(default, rename(deserialize = "agent"))]
    pub agents: Vec<Profile>,
    #[serde(default, rename(deserialize = "mcp"))]
    pub servers: Vec<Server>,
}

/// An MCP server that speaks on its standard streams. The agent starts it, in its own sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Server {
    pub name: String,
    pub command: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

impl Server {
    /// By name, as agents' own settings list them.
    pub fn table(servers: &[Self]) -> serde_json::Map<String, Value> {
        let entry = |Self { name, command, env }: &Self| {
            (
                name.clone(),
                json!({"command": command.first(), "args": command.get(1..), "env": env}),
            )
        };
        servers.iter().map(entry).collect()
    }
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        let lists: [(&str, &[&str]); 2] = [("agent", &KEYS), ("mcp", &["name", "command", "env"])];
        parse(text, 0..text.len(), &lists, &["name", "version", "description"])
    }

    /// What is wrong with its servers. Each of its profiles is judged by itself.
    pub fn flaw(&self) -> Option<String> {
        self.servers.iter().find_map(|Server { name, command, env }| {
            let is_named = is_name(name) && env.keys().all(|name| is_variable(name));
            let flaw = flaw_of_command(command)
                .or((!is_named).then(|| "its name, or a variable's, is not one".into()));
            flaw.map(|flaw| format!("server {name}: {flaw}"))
        })
    }
}
