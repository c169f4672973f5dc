//! An agent's own files in a run: its state, its login and its own home.

use std::fs;
use std::path::{Path, PathBuf};

use kule_agent::Circumstances;
use kule_keeper::{Key, SharedFile};
use kule_sandbox::{AbsPath, Mount};
use kule_tools::Kit;
use kule_tree::{MAX_TEXT, TreePath};

use super::Agent;
use crate::copy::{Area, Held};
use crate::home::key;
use crate::run::own_folder;
use crate::{Engine, Result};

/// Where the variable in a profile's `own_home` points.
pub(crate) const OWN_HOME: &str = "/run/kule/home";

const BESIDE: [&str; 6] = ["md", "sh", "py", "js", "mjs", "ts"];

impl Agent {
    /// Shows it the user's own settings, skills and instructions.
    pub(crate) fn add_own_files(&self, kit: &mut Kit, workspace: &Path) {
        self.profile.protected.iter().for_each(|place| kit.protect(place));
        let Some(settings) = self.profile.vendor().and_then(|vendor| vendor.settings.as_ref())
        else {
            return;
        };
        // Settings and instructions name the scripts and notes that lie beside them.
        let folder = Path::new(&settings.file).parent().unwrap_or(Path::new(""));
        let entries =
            kit.place(&folder.to_string_lossy()).read_dir().into_iter().flatten().flatten();
        for name in entries
            .filter(|entry| entry.path().is_file())
            .map(|entry| folder.join(entry.file_name()))
        {
            if name.extension().is_some_and(|ending| BESIDE.iter().any(|known| ending == *known)) {
                kit.protect(&name.to_string_lossy());
            }
        }
        let (at, workspace) = (kit.place(&settings.file), &*workspace.to_string_lossy());
        let given = Circumstances {
            workspace,
            method: self.method.as_deref(),
            unusable: self.profile.login_method.as_deref().filter(|_| self.is_signed_out),
            by_key: self.is_by_key,
            servers: self
                .terminal
                .and_then(|terminal| Some((terminal.servers_key.as_deref()?, &self.servers[..]))),
            rules: self
                .terminal
                .and_then(|terminal| terminal.rules_key.as_deref())
                .zip(self.rules.as_deref()),
        };
        if let Some(Some(text)) = kit.stand_ins.get_mut(&at)
            && let Some(changed) = settings.applied_to(text, given)
        {
            *text = changed;
        }
    }
}

impl Engine {
    /// Whether an agent's own interface has a conversation in this workspace to go on in.
    pub fn can_resume(&self, agent: &Agent, workspace: &Path) -> bool {
        let state = state_folders(&self.home.root, agent, workspace).1;
        let folder = agent.profile.state.first().zip(agent.terminal);
        folder.is_some_and(|(top, terminal)| {
            state.join(flat(top)).join(&terminal.conversations).symlink_metadata().is_ok()
        })
    }
}

impl Held<'_> {
    /// The mounts of its state, and the files that the keeper syncs.
    pub(crate) fn agent_files(
        &self,
        agent: &Agent,
        kit: &Kit,
    ) -> Result<(Vec<Mount>, Vec<SharedFile>)> {
        let (profile, home) = (&agent.profile, &kit.validator.home);
        let workspace = agent.state_of.as_ref().unwrap_or(&self.task.workspace);
        let (own, state) = self.state_folders(agent, workspace);
        fs::create_dir_all(&state)?;
        let placed =
            |path: &String| AbsPath::new(kit.place(path)).filter(|at| !kit.validator.is_copied(at));
        let (files, folders): (Vec<_>, Vec<_>) = profile
            .state
            .iter()
            .filter_map(|path| Some((placed(path)?, state.join(flat(path)))))
            .partition(|(at, _)| is_file(at));

        let mut mounts = Vec::new();
        let own_home =
            profile.own_home.as_ref().map(|_| (AbsPath::literal(OWN_HOME), own.join("home")));
        for (at, store) in folders.iter().cloned().chain(own_home) {
            mounts.push(Mount { at, source: own_folder(store)? });
        }
        let share = |at: &AbsPath, real: AbsPath, is_login: bool| {
            let in_state = folders
                .iter()
                .filter(|(folder, _)| at.starts_with(folder))
                .max_by_key(|(folder, _)| folder.iter().count());
            let (above, top, records) = match in_state {
                Some((folder, store)) => (&**folder, store.clone(), state.clone()),
                None => (&**home, self.home_folder(&profile.name), self.folder()),
            };
            let name = key(at);
            Some(SharedFile {
                path: TreePath::new(at.strip_prefix(above).ok()?.as_os_str().as_encoded_bytes())
                    .filter(|path| !path.is_root())?,
                record: records.join(format!("synced-{}-{name}", profile.name)),
                lock: own.join("lock"),
                previous: is_login
                    .then(|| own.join("previous").join(real.file_name().unwrap_or_default())),
                real,
                top,
            })
        };
        let mut shared = Vec::new();
        for (at, store) in &files {
            if agent.is_trusted
                && !store.exists()
                && let Some(text) = first_copy(agent, at, workspace)
            {
                crate::home::replace_file(store, &text)?;
            }
            shared.extend(share(at, store.clone(), false));
        }
        for at in profile.login.iter().filter(|_| agent.is_trusted).filter_map(placed) {
            shared.extend(share(&at, AbsPath::resolved(&at)?, true));
        }

        let kept: Vec<PathBuf> = profile
            .paths()
            .filter_map(|path| Some(kit.place(path).strip_prefix(home).ok()?.into()))
            .collect();
        self.in_area(Area::Home(profile.name.clone())).leave_out_of_review(&kept)?;
        Ok((mounts, shared))
    }

    pub(super) fn state_folders(&self, agent: &Agent, workspace: &Path) -> (AbsPath, AbsPath) {
        let above = if agent.is_on_trial { self.folder() } else { self.engine.home.root.clone() };
        state_folders(&above, agent, workspace)
    }
}

/// What Kule keeps for an agent, and the part of that which is for one workspace.
fn state_folders(above: &AbsPath, agent: &Agent, workspace: &Path) -> (AbsPath, AbsPath) {
    let own = above.join("agents").join(&agent.profile.name);
    let state = own.join("state").join(key(workspace));
    (own, state)
}

/// One name for a path, so that no entry of the state lies in another, where the agent could make it a link.
pub(super) fn flat(path: &str) -> String {
    path.replace('%', "%25").replace('/', "%2F")
}

fn is_file(path: &Path) -> bool {
    path.metadata()
        .map_or(path.extension().is_some_and(|extension| extension != "d"), |found| !found.is_dir())
}

/// The user's own file, without secrets and without what it holds of other projects.
fn first_copy(agent: &Agent, real: &Path, workspace: &Path) -> Option<Vec<u8>> {
    let mut text = fs::read_to_string(Some(real).filter(|real| {
        real.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_TEXT)
    })?)
    .ok()?;
    // Claude Code remembers by its last characters whether to use a key.
    for value in agent.profile.keys.keys().filter_map(|key| std::env::var(key).ok()) {
        if let Some(end) = value
            .trim()
            .len()
            .checked_sub(Key::END.len())
            .and_then(|start| value.trim().get(start..))
        {
            text = text.replace(&format!("\"{end}\""), &format!("\"{}\"", Key::END));
        }
    }
    if let Ok(mut json) = serde_json::from_str::<serde_json::Value>(&text) {
        if let Some(projects) = json.get_mut("projects").and_then(serde_json::Value::as_object_mut)
        {
            projects.retain(|folder, _| Path::new(folder).starts_with(workspace));
        }
        text = serde_json::to_string_pretty(&json).ok()?;
    }
    Some(kule_tools::masked(real, text.as_bytes()))
}
