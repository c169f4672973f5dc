//! The agents that Kule knows, and what only their vendors can tell.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::{AgentError, Package, Profile, Settings};

/// The agent that runs when none is named.
pub const DEFAULT_AGENT: &str = "claude-code";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vendor {
    /// The program that speaks ACP, where the user has installed it.
    pub program: String,
    /// Folders of the home where the vendor's installers put programs.
    #[serde(default)]
    pub places: Vec<String>,
    pub oldest: Option<String>,
    /// How to install it, as a hint.
    pub install: String,
    /// Whose account it uses, and where the code goes.
    pub notice: String,
    pub terminal: Option<Terminal>,
    pub settings: Option<Settings>,
    /// The argv that signs in, for an agent that does not offer to over ACP.
    pub sign_in: Option<Vec<String>>,
    pub device_sign_in: Option<Vec<String>>,
    /// The hosts of its sign-in pages, which only the user's browser visits.
    #[serde(default)]
    pub sign_in_pages: Vec<String>,
    /// The programs that the profile's package has, besides `program`.
    #[serde(default)]
    pub in_package: Vec<String>,
}

/// An agent's own terminal interface.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Terminal {
    /// With the flags that leave sandboxing to Kule.
    pub command: Vec<String>,
    /// The arguments that go on in its last conversation.
    pub resume: Vec<String>,
    /// The folder of its state that it makes for the first one.
    pub conversations: String,
    /// These skip the questions of a first start, since Kule has its own.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Hosts that it asks for news when it starts, whatever its settings say.
    #[serde(default)]
    pub news: Vec<String>,
    /// How it is told of MCP servers: by an option that takes JSON, or under a key of its settings.
    pub servers_option: Option<String>,
    pub servers_key: Option<String>,
    /// The same for the rules. With neither, they are the instructions of Kule's server.
    pub rules_option: Option<String>,
    pub rules_key: Option<String>,
    pub install: Option<String>,
}

#[derive(Default, Deserialize)]
struct BuiltIn {
    agent: Vec<Profile>,
    vendor: BTreeMap<String, Vendor>,
}

static BUILT_IN: LazyLock<BuiltIn> =
    LazyLock::new(|| toml::from_str(include_str!("built_in.toml")).unwrap_or_default());

impl Profile {
    pub fn all_built_in() -> &'static [Profile] {
        &BUILT_IN.agent
    }

    pub fn built_in(name: &str) -> Option<Profile> {
        BUILT_IN.agent.iter().find(|profile| profile.name == name).cloned()
    }

    /// `None` unless it is built in.
    pub fn vendor(&self) -> Option<&'static Vendor> {
        BUILT_IN.vendor.get(&self.name)
    }

    /// The command for a copy that the user has installed: without the `npx` that would fetch one.
    pub fn installed_command(&self) -> Vec<String> {
        match (self.vendor(), Package::in_command(&self.command)) {
            (Some(vendor), Ok(Some(package))) => {
                [vec![vendor.program.clone()], package.arguments].concat()
            }
            _ => self.command.clone(),
        }
    }

    /// One that gives no version, or a strange one, gets its try.
    pub fn check_version(&self, version: Option<&str>) -> Result<(), AgentError> {
        let numbers = |version: &str| {
            version
                .split(['.', '-', '+'])
                .take(3)
                .map(|part| part.parse().ok())
                .collect::<Option<Vec<u64>>>()
        };
        match version.zip(self.vendor().and_then(|vendor| vendor.oldest.as_deref())) {
            Some((version, oldest))
                if numbers(version).is_some_and(|found| Some(found) < numbers(oldest)) =>
            {
                Err(AgentError::TooOld {
                    agent: self.name.clone(),
                    version: version.into(),
                    oldest: oldest.into(),
                })
            }
            _ => Ok(()),
        }
    }

    /// [`AgentError::hint`], with this agent's own advice where it has some.
    pub fn hint(&self, error: &AgentError) -> String {
        match (error, self.vendor()) {
            (AgentError::SignInNeeded { .. }, _) => {
                let key = self
                    .keys
                    .keys()
                    .next()
                    .map(|key| format!(", or set {key}"))
                    .unwrap_or_default();
                format!("sign in with `kule agents login {}`{key}", self.name)
            }
            (AgentError::NotInstalled { program, .. }, Some(vendor)) => {
                let terminal = vendor
                    .terminal
                    .as_ref()
                    .filter(|terminal| terminal.command.first() == Some(program));
                terminal
                    .and_then(|terminal| terminal.install.clone())
                    .unwrap_or_else(|| vendor.install.clone())
            }
            (AgentError::TooOld { .. }, Some(vendor)) => vendor.install.clone(),
            _ => error.hint(),
        }
    }
}
