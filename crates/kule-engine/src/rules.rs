//! The user's remembered answers.

use std::path::Path;

use kule_keeper::Allowed;
use kule_policy::HostName;
use serde::{Deserialize, Serialize};

use crate::history::{Action, Entry};
use crate::store::Durability;
use crate::{Engine, Error, Result, escape};

/// A yes to something that the policy asks about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Allowance {
    Host { host: HostName, port: Option<u16>, private: bool },
    Path { glob: String },
}

#[derive(Clone, Debug, Serialize)]
pub struct Remembered {
    pub id: i64,
    /// It holds for every workspace.
    pub everywhere: bool,
    #[serde(flatten)]
    pub allowance: Allowance,
}

impl Engine {
    /// The answers that hold for `workspace`.
    pub fn remembered(&self, workspace: &Path) -> Result<Vec<Remembered>> {
        self.store.rules(workspace)
    }

    /// Remembers an answer for one workspace, or with `None` for all.
    pub fn remember(
        &mut self,
        workspace: Option<&Path>,
        allowance: Allowance,
    ) -> Result<Remembered> {
        let workspace = workspace.map(|folder| self.checked_workspace(folder)).transpose()?;
        self.settle()?;
        let entry = Entry {
            detail: Some(allowance.to_string()),
            ..Entry::new(Action::Allow, workspace.as_deref())
        };
        let id = self.with_history(entry, Durability::Durable, || {
            self.store.add_rule(workspace.as_deref(), &allowance)
        })?;
        Ok(Remembered { id, everywhere: workspace.is_none(), allowance })
    }

    pub fn forget(&self, workspace: &Path, id: i64) -> Result<Remembered> {
        let unknown = || {
            Error::new(
                format!("this folder has no remembered answer {id}"),
                "`kule rules list` shows them",
            )
        };
        let rule = self
            .remembered(workspace)?
            .into_iter()
            .find(|rule| rule.id == id)
            .ok_or_else(unknown)?;
        let entry = Entry {
            detail: Some(rule.allowance.to_string()),
            ..Entry::new(Action::Forget, Some(workspace).filter(|_| !rule.everywhere))
        };
        self.with_history(entry, Durability::Durable, || self.store.remove_rule(id))?;
        Ok(rule)
    }

    pub(crate) fn allowed_hosts(&self, workspace: &Path) -> Result<Vec<Allowed>> {
        let host = |rule: Remembered| match rule.allowance {
            Allowance::Host { host, port, private } => Some(Allowed { host, port, private }),
            Allowance::Path { .. } => None,
        };
        Ok(self.remembered(workspace)?.into_iter().filter_map(host).collect())
    }

    pub(crate) fn allowed_paths(&self, workspace: &Path) -> Result<Vec<String>> {
        let glob = |rule: Remembered| match rule.allowance {
            Allowance::Path { glob } => Some(glob),
            Allowance::Host { .. } => None,
        };
        Ok(self.remembered(workspace)?.into_iter().filter_map(glob).collect())
    }
}

impl Allowance {
    pub fn host(typed: &str, private: bool) -> Result<Self> {
        parse_host(typed).map(|(host, port)| Self::Host { host, port, private })
    }

    /// `typed` is a pattern as in `.gitignore`.
    pub fn path(typed: &str) -> Result<Self> {
        let glob = typed
            .trim()
            .strip_prefix("./")
            .map_or_else(|| typed.trim().to_owned(), |rest| format!("/{rest}"));
        if matches!(glob.as_bytes(), [] | [b'/'] | [b'!' | b'#', ..])
            || glob.contains(char::is_control)
            || glob.split('/').any(|name| name == "..")
        {
            return Err(Error::new(
                format!("`{}` is not a pattern of paths", escape(typed)),
                "write it as in .gitignore, in quotes: 'data/*.parquet'",
            ));
        }
        Ok(Self::Path { glob })
    }
}

impl std::fmt::Display for Allowance {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Host { host, port, private } => {
                let target = port.map_or_else(
                    || format!("{host}, ports 80 and 443"),
                    |port| host.with_port(port),
                );
                write!(
                    out,
                    "host {target}{}",
                    if *private { ", at a private address too" } else { "" }
                )
            }
            Self::Path { glob } => write!(out, "path {}", escape(glob)),
        }
    }
}

/// Reads `HOST`, `HOST:PORT`, or a web address that someone pasted.
pub(crate) fn parse_host(typed: &str) -> Result<(HostName, Option<u16>)> {
    let schemes = [("https://", 443), ("http://", 80)];
    let address = schemes.into_iter().find_map(|(scheme, port)| {
        Some((typed.trim().strip_prefix(scheme)?.split('/').next()?, Some(port)))
    });
    let (text, usual) = address.unwrap_or((typed.trim(), None));
    match (text.parse(), text.rsplit_once(':')) {
        (Ok(host), _) => Ok((host, usual)),
        (Err(_), Some((host, port))) => {
            let bad = || {
                Error::new(
                    format!("`{}` is not a port", escape(port)),
                    "give a number from 1 to 65535, as in example.com:443",
                )
            };
            Ok((host.parse()?, Some(port.parse().ok().filter(|&port| port != 0).ok_or_else(bad)?)))
        }
        (Err(error), None) => Err(error.into()),
    }
}
