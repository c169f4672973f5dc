//! A run's way out: what it may reach, the keys that it may use, and the settings that lead its programs to them.

use std::collections::BTreeMap;

use kule_keeper::{KeeperError, Key, Network, Secret, Upstream};
use kule_policy::{HostName, Policy};
use kule_registry::{BUN_AND_DENO, Manager, Settings};

use super::git::git_logins;
use super::{Launch, MAX_PATIENCE};
use crate::agents::keys;
use crate::rules::allowing;
use crate::{Agent, Engine, Result, Task, now};

/// What a run's programs need in order to use its network. It holds placeholders, and no secret.
#[derive(Default)]
pub(super) struct Directions {
    pub env: Vec<(String, String)>,
    pub files: Vec<(&'static str, String)>,
    pub git_logins: String,
    pub is_for_bun_or_deno: bool,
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
        let (agent, project) = (launch.agent.as_ref(), self.project_around(task));
        let npmrcs = self.masked_npmrcs(&task.workspace)?;
        let (settings, command) =
            (Settings::read(self.user.home_inside(), &project, &npmrcs), launch.label());
        let mut folders = vec![&*task.workspace, &*launch.cwd];
        folders.dedup();
        // An agent may turn to any manager, and takes seconds to start anyway.
        let is_wanted = |manager: &Manager| {
            agent.is_some_and(|agent| agent.state_of.is_none() && !agent.is_on_trial)
                || manager.is_wanted(&folders, &command)
        };
        let registries = self.registries(&project, &settings, &is_wanted, now())?;

        let is_trusted = agent.is_none_or(|agent| agent.is_trusted);
        let mut keys: BTreeMap<String, Key> = BTreeMap::new();
        if is_trusted && !openings.without_secrets {
            keys.extend(self.secret_keys()?);
        }
        let mut directions = Directions {
            env: settings.env,
            files: settings.files,
            git_logins: git_logins(&keys),
            is_for_bun_or_deno: settings.has_npm_login
                && BUN_AND_DENO.is_wanted(&folders, &command),
        };
        // A variable that the settings refer to may serve more than a registry.
        directions.env.retain(|(name, _)| !launch.passed_variables().any(|passed| passed == name));
        if !keys.is_empty() {
            // Cargo's own git reads none of git's logins.
            directions.env.push(("CARGO_NET_GIT_FETCH_WITH_CLI".into(), "true".into()));
        }
        agent.map(|agent| self.add_agents_keys(agent, &mut keys)).transpose()?;
        directions
            .env
            .extend(keys.iter().map(|(variable, key)| (variable.clone(), key.placeholder.clone())));
        let terminal = agent.and_then(|agent| agent.terminal);
        let network = Network {
            policy,
            agent_hosts: hosts(agent.map_or(&[], |agent| &agent.profile.hosts))?,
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

    /// A key in the environment comes before a secret of its name, and that before the agent's own files.
    fn add_agents_keys(&self, agent: &Agent, keys: &mut BTreeMap<String, Key>) -> Result<()> {
        for (variable, names) in &agent.profile.keys {
            let in_files = || {
                (agent.is_by_key && !keys.contains_key(variable)).then_some(())?;
                keys::in_own_files(&agent.profile, variable, &self.kit(&[]).ok()?)
            };
            // On trial, a key that opens nothing gets the agent as far as its model's host.
            let value = if agent.is_trusted {
                keys::in_environment(variable).or_else(in_files)
            } else {
                Some("no-key-in-a-trial".into())
            };
            if let Some(value) = value {
                let key = Key::new(variable, Secret::new(value), hosts(names)?, false);
                keys.insert(variable.clone(), key.map_err(KeeperError::from)?);
            }
        }
        Ok(())
    }
}

fn hosts(names: &[String]) -> Result<Vec<HostName>> {
    names.iter().map(|name| Ok(name.parse()?)).collect()
}

pub(crate) fn upstream() -> Result<Upstream> {
    Ok(Upstream::from_env(|name| std::env::var(name).ok()).map_err(KeeperError::from)?)
}
