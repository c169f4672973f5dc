//! The user's package registries, learned once for each manager and remembered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use kule_keeper::{Registry, Upstream};
use kule_registry::{Host, Installed, MANAGERS, Manager, Settings};
use serde::{Deserialize, Serialize};

use crate::{Engine, Result, now};

#[derive(Clone, Debug, Serialize)]
pub struct KnownRegistry {
    #[serde(flatten)]
    pub registry: Registry,
    pub managers: BTreeSet<&'static str>,
}

#[derive(Serialize, Deserialize)]
struct Lesson {
    /// The program and its settings at the time.
    of: (String, Vec<Host>),
    hosts: BTreeSet<Host>,
    /// When to ask again, if the manager did not get its package.
    stale_at: Option<i64>,
}

/// Asking takes seconds, and may have failed only because the machine is offline.
const RETRY_SECONDS: i64 = 3600;

impl Engine {
    /// Asks every installed manager that has not given a whole answer yet.
    pub fn all_registries(&mut self, workspace: &Path) -> Result<Vec<KnownRegistry>> {
        self.settle()?;
        let settings = Settings::read(self.user.home_inside(), workspace, &[]);
        self.registries(workspace, &settings, &|_| true, i64::MAX)
    }

    /// Asks those managers that are `wanted`, and whose answer is missing or stale at `time`.
    pub(crate) fn registries(
        &self,
        workspace: &Path,
        settings: &Settings,
        wanted: &dyn Fn(&Manager) -> bool,
        time: i64,
    ) -> Result<Vec<KnownRegistry>> {
        let (mut found, mut unasked) = (settings.hosts.clone(), Vec::new());
        for manager in &MANAGERS {
            let (lesson, is_wanted) = (
                self.store
                    .fact(&key(manager))?
                    .and_then(|fact| serde_json::from_str::<Lesson>(&fact).ok()),
                wanted(manager),
            );
            let Some(installed) =
                (is_wanted || lesson.is_some()).then(|| manager.installed(workspace)).flatten()
            else {
                continue;
            };
            match lesson.filter(|lesson| lesson.of == basis(&installed, settings)) {
                Some(lesson)
                    if !is_wanted || lesson.stale_at.is_none_or(|stale_at| time < stale_at) =>
                {
                    found.extend(lesson.hosts.into_iter().map(|host| (manager.name, host)))
                }
                _ => unasked.extend(is_wanted.then_some(installed)),
            }
        }
        found.extend(self.learn(&unasked, settings)?);
        let mut by_host: BTreeMap<Host, BTreeSet<&str>> = BTreeMap::new();
        found
            .into_iter()
            .for_each(|(manager, host)| by_host.entry(host).or_default().extend([manager]));
        Ok(by_host
            .into_iter()
            .map(|((host, port), managers)| KnownRegistry {
                registry: Registry { host, port },
                managers,
            })
            .collect())
    }

    fn learn(
        &self,
        managers: &[Installed],
        settings: &Settings,
    ) -> Result<Vec<(&'static str, Host)>> {
        if managers.is_empty() {
            return Ok(Vec::new());
        }
        let (upstream, scratch, home) =
            (crate::run::upstream()?, self.home.root.join("probes"), self.user.home_inside());
        std::fs::create_dir_all(&scratch)?;
        let ask = |installed: &Installed, upstream: Upstream| {
            installed.learn(&scratch, home, upstream).unwrap_or_default()
        };
        let answers: Vec<_> = std::thread::scope(|scope| {
            let asking: Vec<_> = managers
                .iter()
                .map(|installed| scope.spawn(|| ask(installed, upstream.clone())))
                .collect();
            asking.into_iter().map(|asking| asking.join().unwrap_or_default()).collect()
        });
        let mut found = Vec::new();
        for (installed, learned) in managers.iter().zip(answers) {
            found.extend(learned.hosts.iter().map(|host| (installed.manager.name, host.clone())));
            let lesson = Lesson {
                of: basis(installed, settings),
                hosts: learned.hosts,
                stale_at: (!learned.is_whole).then(|| now() + RETRY_SECONDS),
            };
            self.store.set_fact(
                &key(installed.manager),
                &serde_json::to_string(&lesson).map_err(std::io::Error::from)?,
            )?;
        }
        Ok(found)
    }
}

fn key(manager: &Manager) -> String {
    format!("registries of {}", manager.name)
}

fn basis(installed: &Installed, settings: &Settings) -> (String, Vec<Host>) {
    let name = installed.manager.name;
    let is_read =
        |whose: &str| whose == name || (whose == "npm" && ["pnpm", "yarn"].contains(&name));
    let hosts = settings.hosts.iter().filter(|(whose, _)| is_read(whose));
    (installed.version.clone(), hosts.map(|(_, host)| host.clone()).collect())
}
