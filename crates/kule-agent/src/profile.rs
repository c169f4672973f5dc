//! How an agent starts and what it may open.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use serde::{Deserialize, Serialize};

use crate::{AgentError, Installed, installed};

/// The agent that runs when none is named.
pub const DEFAULT_AGENT: &str = "claude-code";

const BUILT_IN: [fn() -> Profile; 1] = [claude_code];

/// How an agent starts and what it may open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    /// The argv that speaks ACP.
    pub command: Vec<String>,
    /// The user's variables that the agent sees as they are.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// Variables that the agent starts with.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Open to the task only while this agent runs.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// The user's variables that the agent sees as placeholders, each with the hosts that get it.
    #[serde(default)]
    pub keys: BTreeMap<String, Vec<String>>,
    /// The agent's own session mode, which leaves sandboxing to Kule.
    pub mode: Option<String>,
    /// The command line that installs the agent.
    #[serde(skip)]
    pub install: Option<String>,
    /// What to do when the agent asks for a sign-in.
    #[serde(skip)]
    pub sign_in: Option<String>,
}

impl Profile {
    pub fn built_in(name: &str) -> Option<Profile> {
        BUILT_IN.iter().map(|make| make()).find(|profile| profile.name == name)
    }

    /// The names of the built-in profiles.
    pub fn names() -> Vec<String> {
        BUILT_IN.iter().map(|make| make().name).collect()
    }

    /// Finds the agent that the user installed, given the value of their `PATH`.
    pub fn locate(&self, path_var: &OsStr) -> Result<Installed, AgentError> {
        installed::locate(self, path_var)
    }

    /// [`AgentError::hint`], with this agent's own advice where it has some.
    pub fn hint(&self, error: &AgentError) -> String {
        match (error, &self.sign_in) {
            (AgentError::SignInNeeded { .. }, Some(advice)) => advice.clone(),
            _ => error.hint(),
        }
    }
}

fn claude_code() -> Profile {
    let api = vec!["api.anthropic.com".to_owned()];
    Profile {
        name: DEFAULT_AGENT.into(),
        command: vec!["claude-agent-acp".into()],
        pass_env: vec!["ANTHROPIC_MODEL".into()],
        // One switch covers telemetry, error reports and updates.
        env: [("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC".into(), "1".into())].into(),
        hosts: api.clone(),
        keys: [("ANTHROPIC_API_KEY".into(), api)].into(),
        mode: Some("bypassPermissions".into()),
        install: Some("npm install -g @agentclientprotocol/claude-agent-acp".into()),
        sign_in: Some(
            "set ANTHROPIC_API_KEY to a valid key; Kule cannot use a subscription login yet".into(),
        ),
    }
}
