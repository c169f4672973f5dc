//! A run's way out: what it may reach, the keys that it may use, and the settings that lead its programs to them.

use std::collections::BTreeMap;

use kule_keeper::{KeeperError, Key, Network, Secret, Upstream};
use kule_policy::{HostName, Policy};
use kule_registry::{Manager, Settings};

use super::{Launch, MAX_PATIENCE};
use crate::agents::keys;
use crate::rules::allowing;
use crate::{Engine, Result, Task, now};

/// What a run's programs need in order to use its network. It holds placeholders, and no secret.
#[derive(Default)]
pub(super) struct Directions {
    pub env: Vec<(String, String)>,
    pub files: Vec<(&'static str, String)>,
    pub git_config: String,
}

impl Engine {
    pub(super) fn network(
        &self,
        task: &Task,
        launch: &Launch,
    ) -> Result<(Option<Network>, Directions)> {
        let (policy, openings) = (self.policy_sources(&task.workspace)?, &launch.openings);
        Policy::new(&policy)?;
        if openings.no_network {
            return Ok((None, Directions::default()));
        }
        let (settings, command) = (Settings::read(self.user.home_inside()), launch.label());
        // An agent may turn to any manager, and takes seconds to start anyway.
        let is_wanted = |manager: &Manager| {
            launch
                .agent
                .as_ref()
                .is_some_and(|agent| agent.state_of.is_none() && !agent.is_on_trial)
                || manager.is_wanted(&[&task.workspace, &launch.cwd], &command)
        };
        let registries =
            self.registries(&self.project_around(task), &settings, &is_wanted, now())?;

        let is_trusted = launch.agent.as_ref().is_none_or(|agent| agent.is_trusted);
        let mut keys: BTreeMap<String, Key> = BTreeMap::new();
        if is_trusted && !openings.without_secrets {
            keys.extend(self.secret_keys()?);
        }
        let mut directions =
            Directions { env: settings.env, files: settings.files, git_config: git_logins(&keys) };
        if !keys.is_empty() {
            // Cargo's own git reads none of those settings.
            directions.env.push(("CARGO_NET_GIT_FETCH_WITH_CLI".into(), "true".into()));
        }
        let hosts = |names: &[String]| {
            names.iter().map(|name| Ok(name.parse()?)).collect::<Result<Vec<HostName>>>()
        };
        let profile = launch.agent.as_ref().map(|agent| &agent.profile);
        for (variable, names) in profile.iter().flat_map(|profile| &profile.keys) {
            let in_files = || {
                let agent = launch
                    .agent
                    .as_ref()
                    .filter(|agent| agent.is_by_key && !keys.contains_key(variable))?;
                keys::in_own_files(&agent.profile, variable, &self.kit(&[]).ok()?)
            };
            // On trial, a key that opens nothing gets the agent as far as its model's host.
            let value = if is_trusted {
                keys::in_environment(variable).or_else(in_files)
            } else {
                Some("no-key-in-a-trial".into())
            };
            if let Some(value) = value {
                keys.insert(
                    variable.clone(),
                    Key::new(variable, Secret::new(value), hosts(names)?, false)
                        .map_err(KeeperError::from)?,
                );
            }
        }
        directions
            .env
            .extend(keys.iter().map(|(variable, key)| (variable.clone(), key.placeholder.clone())));
        let terminal = launch.agent.as_ref().and_then(|agent| agent.terminal);
        let network = Network {
            policy,
            agent_hosts: hosts(profile.map_or(&[], |profile| &profile.hosts))?,
            news_hosts: hosts(terminal.map_or(&[], |terminal| &terminal.news))?,
            registries: registries.into_iter().map(|known| known.registry).collect(),
            remembered: self.host_rules(&task.workspace, &task.id)?,
            allowed: openings
                .hosts
                .iter()
                .map(|host| allowing(host, false))
                .collect::<Result<_>>()?,
            keys: keys
                .into_values()
                .chain(settings.keys.into_iter().filter(|_| is_trusted))
                .collect(),
            upstream: upstream()?,
            patience: openings.patience.min(MAX_PATIENCE),
            publish: openings.publish.clone(),
            daemon_lock: self.seat_path(),
        };
        Ok((Some(network), directions))
    }
}

pub(crate) fn upstream() -> Result<Upstream> {
    Ok(Upstream::from_env(|name| std::env::var(name).ok()).map_err(KeeperError::from)?)
}

/// Has git offer each secret to its hosts. A task has no ssh key, so those of a fetch-only secret are reached by HTTPS.
fn git_logins(keys: &BTreeMap<String, Key>) -> String {
    let mut text = String::new();
    for Key { placeholder, hosts, fetch_only, .. } in keys.values() {
        for host in hosts.iter().filter(|host| !host.as_str().contains(':')) {
            text += &format!(
                "[credential \"https://{host}\"]\nhelper = \"!printf 'username=x-access-token\\\\npassword={placeholder}\\\\n' #\"\n"
            );
            if *fetch_only {
                text += &format!(
                    "[url \"https://{host}/\"]\ninsteadOf = git@{host}:\ninsteadOf = ssh://git@{host}/\n"
                );
            }
        }
    }
    text
}
