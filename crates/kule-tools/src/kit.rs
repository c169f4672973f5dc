//! Gathering all that one run gets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kule_sandbox::{is_system, without_dots};
use serde::Serialize;

use crate::catalogue::{IN_PREFIX, Part, TOOLS, Tool};
use crate::covers::expand;
use crate::places::{XDG, path_variable};
use crate::{Cover, Refusal, Setting, Validator};

pub struct Kit {
    pub validator: Validator,
    /// By real path.
    pub grants: BTreeMap<PathBuf, Grant>,
    /// The names by which the user reaches grants, and where each leads.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// What stands in for the secrets in all that is shown.
    pub covers: BTreeMap<PathBuf, Cover>,
    pub settings: Vec<Setting>,
    /// An agent's protected files, by where they appear. `None` is an empty folder.
    pub stand_ins: BTreeMap<PathBuf, Option<Vec<u8>>>,
    pub env: Vec<(OsString, OsString)>,
    pub refused: Vec<Refused>,
    /// The home as `$HOME` spells it.
    spelled_home: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Grant {
    pub kind: Kind,
    /// Who asked for it: a toolchain, a variable or a command.
    pub source: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Readable, and what a task writes there stays in the task.
    Toolchain,
    /// The same, but a task can do with an empty one.
    Cache,
    ReadOnly,
    /// The task's own folder, in place of a tool's that lies outside the home.
    Private,
}

#[derive(Clone, Debug)]
pub struct Refused {
    pub path: PathBuf,
    pub source: String,
    pub why: Refusal,
}

impl Kit {
    /// Reads this process's environment, and the places where toolchains usually are.
    pub fn detect(validator: Validator) -> Self {
        let mut kit = Self {
            spelled_home: path_variable("HOME").unwrap_or_else(|| validator.home.clone()),
            validator,
            grants: BTreeMap::new(),
            links: BTreeMap::new(),
            covers: BTreeMap::new(),
            settings: Vec::new(),
            stand_ins: BTreeMap::new(),
            env: Vec::new(),
            refused: Vec::new(),
        };
        for (_, variable) in XDG {
            if let Some(folder) = kit.pass(variable) {
                kit.make_private(&folder, variable);
            }
        }
        TOOLS.iter().for_each(|tool| kit.add_tool(tool));
        kit.add_programs();
        kit.add_variables();
        kit.add_settings();
        kit.keep_pnpm_at_its_store();
        kit
    }

    /// Shows a folder or a file that someone has asked for by name.
    pub fn add(&mut self, path: &Path, source: &str) -> Result<PathBuf, Refusal> {
        let real = self.show(path, Kind::ReadOnly, source)?;
        self.cover_secrets_in(&real);
        Ok(real)
    }

    /// Shows a real folder of the workspace as it is, over its place in the copy.
    pub fn add_part_of_workspace(&mut self, path: &Path) {
        self.grants.insert(path.into(), Grant { kind: Kind::ReadOnly, source: "read_only".into() });
        self.cover_secrets_in(path);
    }

    /// Shows what a program needs in order to start.
    pub fn add_need(&mut self, path: &Path, source: &str) -> Result<(), Refusal> {
        if !is_system(path) && !self.validator.is_copied(path) {
            self.show(path, Kind::ReadOnly, source)?;
        }
        Ok(())
    }

    /// Drops what other grants make needless, and covers each credential that lies in what is left.
    pub fn finish(mut self) -> Self {
        let mut outer: Vec<(PathBuf, Kind)> = Vec::new();
        self.grants.retain(|path, grant| {
            let is_copied = |path: &Path| self.validator.is_copied(path);
            outer.retain(|(top, _)| path.starts_with(top) && is_copied(top) == is_copied(path));
            let is_needless = outer.last().is_some_and(|&(_, kind)| {
                grant.kind != Kind::Cache && (kind == Kind::Toolchain || kind == grant.kind)
            });
            outer.extend((!is_needless).then(|| (path.clone(), grant.kind)));
            !is_needless
        });
        let mut links = std::mem::take(&mut self.links);
        let mut last: Option<PathBuf> = None;
        // The user's own link shows in those places.
        links.retain(|name, _| {
            let is_new =
                !self.shows(name) && !last.as_ref().is_some_and(|top| name.starts_with(top));
            last = if is_new { Some(name.clone()) } else { last.take() };
            is_new
        });
        self.links = links;
        let home = &self.validator.home;
        if self.spelled_home != *home
            && !self.shows(&self.spelled_home)
            && !home.starts_with(&self.spelled_home)
        {
            self.links.insert(self.spelled_home.clone(), home.clone());
        }
        self.cover_known_secrets();
        self
    }

    /// Whether a task sees what the user has at this real path, or a cover for it.
    pub fn shows(&self, real: &Path) -> bool {
        // The copy covers a grant that holds the workspace.
        let is_copied = self.validator.is_copied(real);
        let mut tops =
            real.ancestors().take_while(|top| !is_copied || self.validator.is_copied(top));
        let nearest = tops.find_map(|top| self.grants.get(top));
        let is_in_system = is_system(real) && !is_copied && !real.starts_with(&self.validator.home);
        nearest.map_or(is_in_system, |grant| grant.kind != Kind::Private)
    }

    pub(crate) fn show(
        &mut self,
        path: &Path,
        kind: Kind,
        source: &str,
    ) -> Result<PathBuf, Refusal> {
        let real = self.validator.judge(path)?;
        let name = self.respelled(path);
        if name != real && !self.validator.is_copied(&name) {
            self.links.insert(name, real.clone());
        }
        // What is the system's, and not the user's, shows anyway.
        let is_systems = is_system(&real) && self.shows(&real);
        if !is_systems
            || kind == Kind::ReadOnly
            || (is_users_own(&real) && !crate::programs::is_systems_top(&real))
        {
            self.grants
                .entry(real.clone())
                .or_insert_with(|| Grant { kind, source: source.into() });
        }
        Ok(real)
    }

    /// The same, for a path that nobody typed. One that is refused is noted, and left out.
    pub(crate) fn offer(&mut self, path: &Path, kind: Kind, source: &str) -> Option<PathBuf> {
        // A task may have written the links there.
        if self.validator.is_copied(&self.respelled(path)) {
            return None;
        }
        self.show(path, kind, source).inspect_err(|why| self.pass_over(path, source, why)).ok()
    }

    pub(crate) fn pass_over(&mut self, path: &Path, source: &str, why: &Refusal) {
        if !matches!(why, Refusal::Missing | Refusal::Copied) {
            self.refuse(path, source, why.clone());
        }
    }

    pub fn refuse(&mut self, path: &Path, source: &str, why: Refusal) {
        self.refused.push(Refused { path: path.into(), source: source.into(), why });
    }

    pub(crate) fn respelled(&self, path: &Path) -> PathBuf {
        let path = match path.strip_prefix(&self.spelled_home) {
            Ok(rest) if !path.starts_with(&self.validator.home) => self.validator.home.join(rest),
            _ => path.into(),
        };
        without_dots(&path)
    }

    /// Passes a variable that names a path on to the task.
    pub(crate) fn pass(&mut self, variable: &str) -> Option<PathBuf> {
        let folder = path_variable(variable)?;
        self.env.extend(std::env::var_os(variable).map(|value| (variable.into(), value)));
        Some(self.respelled(&folder))
    }

    fn make_private(&mut self, folder: &Path, source: &str) {
        let is_inside = folder.starts_with(&self.validator.home)
            || self.validator.is_copied(folder)
            || ["/tmp", "/var/tmp", "/run", "/dev", "/proc"]
                .iter()
                .any(|own| folder.starts_with(own));
        let is_own = if folder.exists() { is_users_own(folder) } else { !is_system(folder) };
        if !is_inside
            && is_own
            && !self.validator.home.starts_with(folder)
            && !crate::programs::is_systems_top(folder)
        {
            self.grants.insert(folder.into(), Grant { kind: Kind::Private, source: source.into() });
        }
    }

    fn add_tool(&mut self, tool: &Tool) {
        let (folders, source) = match self.pass(tool.variable) {
            Some(folder) => {
                if !tool
                    .parts
                    .iter()
                    .any(|part| matches!(part, Part::Programs("") | Part::Cache("")))
                    || !folder.exists()
                {
                    self.make_private(&folder, tool.variable);
                }
                (vec![folder], format!("{}, from ${}", tool.name, tool.variable))
            }
            None => (
                tool.places.iter().filter_map(|place| self.validator.places.find(place)).collect(),
                tool.name.into(),
            ),
        };
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            for &part in tool.parts {
                self.add_part(folder, part, &source);
            }
        }
    }

    fn add_part(&mut self, folder: &Path, part: Part, source: &str) {
        match part {
            Part::Programs(path) => {
                if let Some(real) = self.offer(&folder.join(path), Kind::Toolchain, source) {
                    self.cover_logins_of(&real);
                }
            }
            Part::Cache(path) => _ = self.offer(&folder.join(path), Kind::Cache, source),
            Part::Setting(path) => self.add_setting(&folder.join(path)),
            Part::Prefixes(pattern) => {
                expand(folder, pattern).iter().for_each(|prefix| self.cover_logins_of(prefix))
            }
            Part::Masked(pattern) => {
                expand(folder, pattern).iter().for_each(|file| self.mask(file))
            }
            Part::Clones(pattern) => expand(folder, pattern)
                .iter()
                .for_each(|clone| self.mask_git_config(&clone.join(".git/config"))),
            Part::Hidden(pattern) => {
                expand(folder, pattern).iter().for_each(|path| self.hide(path))
            }
        }
    }

    pub(crate) fn cover_logins_of(&mut self, prefix: &Path) {
        // One listing costs less than a look for each. A folder that cannot be listed may hold any.
        let names: Option<Vec<OsString>> = std::fs::read_dir(prefix)
            .ok()
            .map(|entries| entries.flatten().map(|entry| entry.file_name()).collect());
        let may_exist = |files: &&&str| {
            let top = files.split('/').next().unwrap_or_default();
            names
                .as_ref()
                .is_none_or(|names| names.iter().any(|name| name.eq_ignore_ascii_case(top)))
        };
        for files in IN_PREFIX.iter().filter(may_exist) {
            expand(prefix, files).iter().for_each(|file| self.mask(file));
        }
    }
}

pub(crate) fn is_users_own(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let user = rustix::process::geteuid().as_raw();
    path.metadata().is_ok_and(|found| found.uid() == user)
}
