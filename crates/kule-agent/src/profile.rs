//! How an agent starts and what it may open.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Package;

/// Its paths start at the user's home.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    /// The argv that speaks ACP.
    pub command: Vec<String>,
    /// Kule keeps these for the agent and the workspace, in place of the user's own.
    #[serde(default)]
    pub state: Vec<String>,
    /// The only files shared with the real home.
    #[serde(default)]
    pub login: Vec<String>,
    /// The user's own, which the agent can read and never write.
    #[serde(default)]
    pub protected: Vec<String>,
    #[serde(default)]
    pub reveal_on_macos: Vec<String>,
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
    /// A variable to point at a folder that Kule keeps for the agent.
    pub own_home: Option<String>,
    /// The ACP sign-in methods that use a key, and a subscription.
    pub key_method: Option<String>,
    pub login_method: Option<String>,
}

pub(crate) const KEYS: [&str; 14] = [
    "name",
    "command",
    "state",
    "login",
    "protected",
    "reveal_on_macos",
    "pass_env",
    "env",
    "hosts",
    "keys",
    "mode",
    "own_home",
    "key_method",
    "login_method",
];

impl Profile {
    /// With each path and host in one spelling, and none twice.
    pub fn normalised(mut self, home: &Path) -> Self {
        for paths in
            [&mut self.state, &mut self.login, &mut self.protected, &mut self.reveal_on_macos]
        {
            respell(paths, |path| in_home(path, home));
        }
        for hosts in self.keys.values_mut().chain([&mut self.hosts]) {
            respell(hosts, |host| {
                let host = host.trim().to_lowercase();
                let host = host.trim_start_matches("https://").trim_end_matches('/');
                host.trim_end_matches(":443").trim_end_matches('.').into()
            });
        }
        respell(&mut self.pass_env, |name| name.trim().into());
        self
    }

    /// Equal for profiles that differ only in order, layout or comments. It is normalised already.
    pub fn meaning(&self) -> Self {
        let mut meaning = self.clone();
        let Self { state, login, protected, reveal_on_macos, pass_env, hosts, keys, .. } =
            &mut meaning;
        [state, login, protected, reveal_on_macos, pass_env, hosts]
            .into_iter()
            .chain(keys.values_mut())
            .for_each(|list| list.sort());
        meaning
    }

    /// Each path that it opens, on any system.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        [&self.state, &self.login, &self.protected, &self.reveal_on_macos].into_iter().flatten()
    }

    /// What is wrong with it, as far as its text tells.
    pub fn flaw(&self) -> Option<String> {
        let mut variables = self
            .pass_env
            .iter()
            .chain(self.env.keys())
            .chain(self.keys.keys())
            .chain(&self.own_home);
        if !is_name(&self.name) || self.name == "commands" {
            Some("its name must be up to 64 small letters, digits, `.`, `_` or `-`, and not `commands`".into())
        } else if let Some(name) = variables.find(|name| !is_variable(name)) {
            Some(format!("`{name}` is not a variable's name"))
        } else if let Some((name, _)) = self.keys.iter().find(|(_, hosts)| hosts.is_empty()) {
            Some(format!("its key {name} has no host"))
        } else if self.env.values().any(|value| value.contains('\0')) {
            Some("one of its variables holds a NUL".into())
        } else {
            flaw_of_command(&self.command)
        }
    }

    /// What to know before approving it.
    pub fn warnings(&self) -> Vec<String> {
        let name = &self.name;
        let keys = self.keys.iter().map(|(key, hosts)| {
            format!("Kule puts your {key} into what {name} sends to {}.", hosts.join(", "))
        });
        let seen =
            self.pass_env.iter().map(|variable| format!("{name} sees your {variable} as it is."));
        let login = (!self.login.is_empty()).then(|| {
            format!(
                "{name}, and the commands that it runs, can read and replace your {}.",
                self.login.join(", ")
            )
        });
        let is_guarded =
            |state: &&String| self.protected.iter().any(|path| Path::new(path).starts_with(state));
        let writable = self.state.iter().filter(|state| !is_guarded(state)).map(|state| {
            format!(
                "{name} can change all of Kule's copy of {state}, and that lasts from task to task."
            )
        });
        keys.chain(seen).chain(login).chain(writable).collect()
    }
}

pub(crate) fn flaw_of_command(command: &[String]) -> Option<String> {
    if command.first().is_none_or(|program| program.trim().is_empty())
        || command.iter().any(|word| word.contains('\0'))
    {
        return Some("its command is empty, or holds a NUL".into());
    }
    Package::in_command(command).err()
}

pub fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| {
            byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-".contains(&byte)
        })
}

pub(crate) fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn respell(list: &mut Vec<String>, spell: impl Fn(&str) -> String) {
    for item in std::mem::take(list) {
        let item = spell(&item);
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// A path that leaves the home comes out absolute, and the home itself empty.
fn in_home(typed: &str, home: &Path) -> String {
    let typed = Path::new(typed.trim());
    let rest = ["~", "$HOME", "${HOME}"].iter().find_map(|start| typed.strip_prefix(start).ok());
    let mut path = PathBuf::new();
    for part in home.join(rest.unwrap_or(typed)).components() {
        if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
    }
    path.strip_prefix(home).unwrap_or(&path).to_string_lossy().into()
}
