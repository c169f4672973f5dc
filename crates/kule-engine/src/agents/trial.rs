//! Trying a profile in an empty folder, and reading off what it would need.

use std::collections::BTreeSet;
use std::path::Path;

use kule_tree::{Dir, Kind, TreePath};
use serde::Serialize;

use super::files::flat;
use super::{Agent, Face, Known, forbidden};
use crate::copy::Area;
use crate::{Engine, Outcome, Ran, Result, Task, path_text};

/// What a trial was refused, and what its profile should open.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Wishes {
    /// The files that it wrote in a home that is thrown away.
    pub written: Vec<String>,
    /// Each with its port and the rule that refused it.
    pub refused: Vec<(String, u16, String)>,
    pub state: Vec<String>,
    pub hosts: Vec<String>,
    pub protected: Vec<String>,
}

/// What an agent obeys or runs when it starts, by name and by ending.
const OBEYED: [&str; 17] = [
    "settings",
    "config",
    "mcp",
    "mcp_config",
    "hooks",
    "plugins",
    "extensions",
    "skills",
    "commands",
    "agents",
    "rules",
    "prompts",
    "steering",
    "instructions",
    "workflows",
    "recipes",
    "policies",
];
const ENDINGS: [&str; 6] = ["", "json", "jsonc", "toml", "yaml", "yml"];
const SHARED_FOLDERS: [&str; 3] = [".config", ".local/share", ".local/state"];
const MAX_FILES: usize = 10_000;

impl Engine {
    /// Unless it is approved, it gets none of the user's keys, logins or files.
    pub fn agent_on_trial(&mut self, known: &Known, workspace: &Path) -> Result<Agent> {
        self.settle()?;
        let agent = self.prepare(known, Face::Acp, &[], workspace)?;
        let method =
            if agent.is_trusted { agent.method.clone() } else { agent.profile.key_method.clone() };
        Ok(Agent { is_on_trial: true, method, ..agent })
    }

    /// `ran` is the trial's run, which was explained.
    pub fn wishes(&self, task: &Task, agent: &Agent, ran: &Ran) -> Result<Wishes> {
        let (held, profile, kit) = (self.hold(task)?, &agent.profile, self.kit(&[])?);
        let home = held.in_area(Area::Home(profile.name.clone()));
        let seeded = self.store.base(home.base_id()?)?.overrides;
        let is_in = |path: &Path, tops: &[String]| tops.iter().any(|top| path.starts_with(top));
        let mut written = Vec::new();
        list_files(&held.open_home(&profile.name)?, &TreePath::root(), &mut written);
        written.retain(|path| {
            !seeded.contains_key(path)
                && !kule_tools::is_cache(path.as_path())
                && !profile.paths().any(|own| path.as_path().starts_with(own))
        });

        let others: Vec<_> = self
            .agents()?
            .into_iter()
            .filter(|known| known.name != profile.name && known.flaw.is_none())
            .filter_map(|known| known.profile)
            .collect();
        let is_allowed = |path: &String| forbidden(path, false, &kit, &others).is_none();
        let state: Vec<String> =
            BTreeSet::from_iter(written.iter().filter_map(|path| top_of(path.as_path())))
                .into_iter()
                .filter(is_allowed)
                .collect();

        let (all_state, mut touched) = ([&state[..], &profile.state].concat(), written.clone());
        let stored = held.state_folders(agent, &task.workspace).1;
        for (path, top) in
            profile.state.iter().filter_map(|path| Some((path, TreePath::new(path)?)))
        {
            Dir::open(&stored.join(flat(path)))
                .into_iter()
                .for_each(|folder| list_files(&folder.lending(), &top, &mut touched));
        }
        let sought = ran
            .wanted
            .iter()
            .filter_map(|wanted| wanted.path.strip_prefix(&kit.validator.home).ok());
        let obeyed = touched.iter().map(TreePath::as_path).chain(sought).filter_map(|path| {
            let top = all_state.iter().find(|top| path.starts_with(top))?;
            let name = Path::new(path.strip_prefix(top).ok()?.iter().next()?);
            is_obeyed(name).then(|| Some(format!("{top}/{}", name.to_str()?)))?
        });
        let protected = BTreeSet::from_iter(obeyed)
            .into_iter()
            .filter(|path| !is_in(path.as_ref(), &profile.protected) && is_allowed(path));

        let refused = ran
            .connections
            .iter()
            .map(|tally| &tally.sum)
            .filter(|sum| sum.outcome != Outcome::Passed && sum.outcome != Outcome::Failed);
        let is_remote = |host: &str| {
            host.parse::<kule_policy::HostName>()
                .is_ok_and(|host| host.ip().is_none() && !host.is_loopback())
        };
        let hosts = refused
            .clone()
            .filter(|sum| sum.asks && sum.port == 443 && is_remote(&sum.host))
            .map(|sum| sum.host.clone());
        Ok(Wishes {
            written: written
                .iter()
                .map(|path| path_text(kit.validator.home.join(path.as_path())))
                .collect(),
            refused: refused.map(|sum| (sum.host.clone(), sum.port, sum.rule.clone())).collect(),
            hosts: BTreeSet::from_iter(hosts).into_iter().collect(),
            protected: protected.collect(),
            state,
        })
    }
}

impl Wishes {
    pub fn is_empty(&self) -> bool {
        self.state.is_empty() && self.hosts.is_empty() && self.protected.is_empty()
    }
}

fn list_files(folder: &Dir, above: &TreePath, found: &mut Vec<TreePath>) {
    for name in folder.names().unwrap_or_default() {
        let path = above.join(&name);
        match folder.stat(&name).ok().flatten().map(|stat| stat.kind) {
            _ if found.len() >= MAX_FILES || path.components().count() > 20 => return,
            Some(Kind::Folder) => {
                folder.enter(&name).into_iter().for_each(|inner| list_files(&inner, &path, found))
            }
            _ => found.push(path),
        }
    }
}

/// The program's own folder or file that `path` is in.
fn top_of(path: &Path) -> Option<String> {
    let above = SHARED_FOLDERS
        .iter()
        .find(|shared| path.starts_with(shared))
        .map_or(0, |shared| shared.split('/').count());
    path.iter().take(above + 1).collect::<std::path::PathBuf>().to_str().map(Into::into)
}

fn is_obeyed(name: &Path) -> bool {
    let (stem, ending) =
        (name.file_stem().unwrap_or_default(), name.extension().unwrap_or_default());
    let is_instructions = ending == "md"
        && stem.to_str().is_some_and(|stem| stem == stem.to_uppercase() && stem != "MEMORY");
    is_instructions
        || (OBEYED.iter().any(|known| stem == *known)
            && ENDINGS.iter().any(|known| ending == *known))
}
