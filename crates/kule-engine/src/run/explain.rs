//! Turning the paths that a run asked for in vain into what the user could do about them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kule_sandbox::Wanted;
use kule_tools::{Refusal, Validator, installation_of};
use serde::Serialize;

use crate::{path_text, quoted};

/// Paths that the user has, and the sandbox kept from a run for one reason.
#[derive(Clone, Debug, Serialize)]
pub struct KeptAway {
    pub paths: Vec<String>,
    #[serde(flatten)]
    pub remedy: Remedy,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// This path would open them, quoted for a shell.
    Read(String),
    /// Why nothing opens them.
    Closed(String),
}

pub(super) struct Explainer {
    pub validator: Validator,
    pub workspace: PathBuf,
    /// The parts of the workspace that its settings leave out.
    pub skipped: Vec<PathBuf>,
}

impl Explainer {
    /// Most of `wanted` is missing outside too: programs search, and try their luck.
    pub fn explain(&self, wanted: &[Wanted]) -> Vec<KeptAway> {
        let found: BTreeMap<&Path, Result<PathBuf, String>> =
            wanted.iter().filter_map(|wanted| Some((&*wanted.path, self.judge(wanted)?))).collect();
        let mut in_folder: BTreeMap<&Path, usize> = BTreeMap::new();
        for folder in found.values().flatten().filter_map(|real| real.parent()) {
            *in_folder.entry(folder).or_default() += 1;
        }
        let mut groups: BTreeMap<Remedy, Vec<String>> = BTreeMap::new();
        let mut paths = found.iter().peekable();
        while let Some((path, opening)) = paths.next() {
            // Programs look at each folder on the way to a file.
            if paths.peek().is_some_and(|(next, _)| next.starts_with(path)) {
                continue;
            }
            let remedy = match opening {
                Ok(real) => {
                    let shared =
                        real.parent().filter(|folder| in_folder[folder] > 1).map(Path::to_owned);
                    let wider =
                        [installation_of(real, &self.validator.home), shared].into_iter().flatten();
                    let mut wider = wider.filter(|top| {
                        !self.workspace.starts_with(top) && self.validator.judge(top).is_ok()
                    });
                    Remedy::Read(quoted(&path_text(wider.next().as_ref().unwrap_or(real))))
                }
                Err(why) => Remedy::Closed(why.clone()),
            };
            groups.entry(remedy).or_default().push(path_text(path));
        }
        groups.into_iter().map(|(remedy, paths)| KeptAway { paths, remedy }).collect()
    }

    /// Programs look for their own scratch files and state, and do as well without.
    fn is_noise(&self, path: &Path) -> bool {
        const STARTS: [&str; 5] = [
            "/sys/",
            "/etc/shadow",
            "/tmp/v8-compile-cache",
            "/tmp/node-compile-cache",
            "/tmp/hsperfdata_",
        ];
        let is_state = |rest: &Path| {
            !rest.starts_with(".cache")
                && !kule_tools::is_offered(rest)
                && !self.validator.is_protected(path)
        };
        STARTS.iter().any(|start| path.to_string_lossy().starts_with(start))
            || path.strip_prefix(&self.validator.home).is_ok_and(is_state)
    }

    /// The real path that could be opened, or why it cannot be. `None` if it is not worth a word.
    fn judge(&self, Wanted { path, is_write }: &Wanted) -> Option<Result<PathBuf, String>> {
        if *is_write {
            let is_compiled_python = path.iter().any(|name| name == "__pycache__");
            return (!is_compiled_python).then(|| Err("a task can only read there".into()));
        }
        match self.validator.judge(path) {
            Err(Refusal::Copied) if self.skipped.iter().any(|top| path.starts_with(top)) => {
                Some(Err("`skip` under [copy] in .kule/project.toml leaves it out".into()))
            }
            _ if self.validator.is_copied(path) || self.is_noise(path) => None,
            Ok(real) => Some(Ok(real)),
            Err(Refusal::Missing | Refusal::Broad | Refusal::Copied) => None,
            Err(why) => Some(Err(format!("it {why}"))),
        }
    }
}
