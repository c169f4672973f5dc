//! The public list of ACP agents. Nothing in it is trusted: an entry only becomes a draft.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Profile;

pub const REGISTRY_URL: &str =
    "https://cdn.agentclientprotocol.com/registry/v1/latest/registry.json";

#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub id: String,
    pub version: String,
    pub description: String,
    /// `None` if it has nothing for this system.
    pub command: Option<Vec<String>>,
    /// Kule never fetches one: the user does.
    pub download: Option<Download>,
    #[serde(skip)]
    env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Download {
    pub archive: String,
    pub sha256: Option<String>,
    /// Its path in the archive.
    pub program: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Distribution {
    package: Option<String>,
    archive: Option<String>,
    cmd: Option<String>,
    sha256: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
}

impl Listed {
    /// `None` if this is no registry. An entry that cannot be read spoils no other.
    pub fn all_in(json: &[u8]) -> Option<Vec<Self>> {
        let registry: Value = serde_json::from_slice(json).ok()?;
        Some(registry.get("agents")?.as_array()?.iter().filter_map(Self::read).collect())
    }

    fn read(entry: &Value) -> Option<Self> {
        let text = |key: &str| entry[key].as_str().map(str::to_owned);
        let system = format!(
            "{}-{}",
            std::env::consts::OS.replace("macos", "darwin"),
            std::env::consts::ARCH
        );
        let offered = &entry["distribution"];
        let ways: [(&[&str], _); 3] = [
            (&["npx", "-y"], &offered["npx"]),
            (&["uvx"], &offered["uvx"]),
            (&[], &offered["binary"][system]),
        ];
        let start = ways.into_iter().find_map(|(fetcher, way)| {
            let Distribution { package, archive, cmd, sha256, args, env } =
                Distribution::deserialize(way).ok()?;
            let (program, download) = match fetcher {
                [] => (
                    cmd.as_ref()?.rsplit('/').next()?.to_owned(),
                    Some(Download { archive: archive?, sha256, program: cmd? }),
                ),
                _ => (package?, None),
            };
            Some((
                fetcher.iter().map(|&word| word.into()).chain([program]).chain(args).collect(),
                download,
                env,
            ))
        });
        let (command, download, env) = start
            .map_or_else(Default::default, |(command, download, env)| {
                (Some(command), download, env)
            });
        Some(Self {
            id: text("id")?,
            version: text("version").unwrap_or_default(),
            description: text("description").unwrap_or_default(),
            command,
            download,
            env,
        })
    }

    pub fn draft(&self) -> Option<Profile> {
        Some(Profile {
            name: self.id.clone(),
            command: self.command.clone()?,
            env: self.env.clone(),
            ..Profile::default()
        })
    }
}

impl Download {
    /// What the user must do.
    pub fn steps(&self) -> [String; 3] {
        [
            format!("download {}", self.archive),
            format!("its SHA-256 is {}", self.sha256.as_deref().unwrap_or("not in the registry")),
            format!("unpack it, and put {} on your PATH", self.program),
        ]
    }
}
