//! The folders of the user's that tasks may read.

use std::path::{Path, PathBuf};

use kule_tools::{Kind, Kit, Refusal, Validator};
use serde::Serialize;

use crate::{Allowance, Engine, Error, Result, Scope, path_text, shown};

#[derive(Debug, Serialize)]
pub struct Tool {
    pub path: String,
    /// Who asked for it.
    pub source: String,
    /// `None` if it is refused.
    pub kind: Option<Kind>,
    pub refused: Option<String>,
}

const ADDED: &str = "kule tools add";

impl Engine {
    /// What a task of this workspace would get, and what it would be refused.
    pub fn tools(&self, workspace: &Path) -> Result<Vec<Tool>> {
        let is_workspace = self.objection(workspace).is_none();
        let kit = self.kit(&Vec::from_iter(is_workspace.then(|| workspace.to_owned())))?.finish();
        let granted = kit.grants.iter().filter(|(_, grant)| grant.kind != Kind::Private);
        let granted = granted.map(|(path, grant)| Tool {
            path: path_text(path),
            source: grant.source.clone(),
            kind: Some(grant.kind),
            refused: None,
        });
        let refused = kit.refused.iter().map(|refused| Tool {
            path: path_text(&refused.path),
            source: refused.source.clone(),
            kind: None,
            refused: Some(refused.why.to_string()),
        });
        Ok(granted.chain(refused).collect())
    }

    /// Lets every task read a folder or a file. Returns it with its links resolved.
    pub fn add_tool(&mut self, path: &Path) -> Result<PathBuf> {
        let real = self.validator(&[]).judge(path).map_err(|why| refusal(path, &why))?;
        let not_text = || {
            Error::new(format!("{} is not UTF-8", shown(&real)), "open it for one run with --read")
        };
        let read = real.to_str().ok_or_else(not_text)?.into();
        self.remember(Scope::Everywhere, Allowance::Read { read }).map(|_| real)
    }

    pub fn remove_tool(&self, path: &Path) -> Result<PathBuf> {
        let real = path.canonicalize().unwrap_or_else(|_| kule_sandbox::without_dots(path));
        match self.added_tools()?.into_iter().find(|(_, added)| *added == real || added == path) {
            Some((id, added)) => self.forget(Path::new(""), id).map(|_| added),
            None => Err(Error::new(
                format!("{} was not added with `{ADDED}`", shown(&real)),
                "`kule tools` shows where each folder comes from",
            )),
        }
    }

    fn added_tools(&self) -> Result<Vec<(i64, PathBuf)>> {
        let added =
            self.remembered(Path::new(""))?.into_iter().filter_map(|rule| match rule.allowance {
                Allowance::Read { read } => Some((rule.id, read.into())),
                _ => None,
            });
        Ok(added.collect())
    }

    pub(crate) fn validator(&self, copied: &[PathBuf]) -> Validator {
        Validator::new(self.user.home_inside(), &self.home.root, copied)
    }

    /// What every run gets. The caller adds its own, and finishes it.
    pub(crate) fn kit(&self, copied: &[PathBuf]) -> Result<Kit> {
        let mut kit = Kit::detect(self.validator(copied));
        for (_, path) in self.added_tools()? {
            // It was resolved when it was added, so a link there now is someone else's.
            match path.canonicalize().is_ok_and(|real| real == path).then(|| kit.add(&path, ADDED))
            {
                Some(Ok(_) | Err(Refusal::Copied)) => {}
                Some(Err(why)) => kit.refuse(&path, ADDED, why),
                None => kit.refuse(&path, ADDED, Refusal::Missing),
            }
        }
        Ok(kit)
    }
}

pub(crate) fn refusal(path: &Path, why: &Refusal) -> Error {
    let hint = match why {
        Refusal::Missing => "check its spelling",
        Refusal::Credentials => "`kule secrets add` lets tasks use a token without seeing it",
        Refusal::Broad | Refusal::KulesHome => "name only the folder that the task needs",
        Refusal::Copied => {
            "the task has a copy of it; `read_only` under [copy] in .kule/project.toml shows a folder as it is"
        }
        Refusal::Special => "`--allow-host localhost:PORT` opens a service of this machine",
    };
    Error::new(format!("a task cannot be shown {}: it {why}", shown(path)), hint)
}
