//! The user's remembered answers.

use std::path::Path;

use kule_keeper::{HostRule, LiveKeeper};
use kule_policy::HostName;
use serde::{Deserialize, Serialize};

use crate::history::{Action, Entry};
use crate::store::Durability;
use crate::{Engine, Error, Result, Task, escape};

/// An answer to something that Kule would otherwise hold back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Allowance {
    Host(HostRule),
    Path {
        glob: String,
    },
    /// The value of this `.env` key is not masked.
    Reveal {
        reveal: String,
    },
    /// Tasks may read this real path.
    Read {
        read: String,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct Remembered {
    pub id: i64,
    /// It holds for every workspace.
    pub everywhere: bool,
    /// The one task that it holds for, if it is just one.
    pub task: Option<String>,
    #[serde(flatten)]
    pub allowance: Allowance,
}

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Everywhere,
    Workspace(&'a Path),
    Task(&'a Task),
}

impl Engine {
    /// The answers that hold for `workspace` or one of its tasks, oldest first.
    pub fn remembered(&self, workspace: &Path) -> Result<Vec<Remembered>> {
        self.store.rules(workspace, None)
    }

    /// Live tasks follow the answer at once.
    pub fn remember(&mut self, scope: Scope<'_>, allowance: Allowance) -> Result<Remembered> {
        let (workspace, task) = match scope {
            Scope::Everywhere => (None, None),
            Scope::Workspace(folder) => (Some(self.checked_workspace(folder)?), None),
            Scope::Task(task) => (Some(task.workspace.clone()), Some(task.id.clone())),
        };
        self.settle()?;
        let entry = Entry {
            detail: Some(allowance.to_string()),
            task: task.clone(),
            ..Entry::new(Action::Answer, workspace.as_deref())
        };
        let id = self.with_history(entry, Durability::Durable, || {
            self.store.add_rule(workspace.as_deref(), task.as_deref(), &allowance)
        })?;
        self.tell_live_tasks()?;
        Ok(Remembered { id, everywhere: workspace.is_none(), task, allowance })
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
            task: rule.task.clone(),
            ..Entry::new(Action::Forget, (!rule.everywhere).then_some(workspace))
        };
        self.with_history(entry, Durability::Durable, || self.store.remove_rule(id))?;
        self.tell_live_tasks()?;
        Ok(rule)
    }

    fn tell_live_tasks(&self) -> Result<()> {
        for task in self.store.tasks()? {
            if let Some(keeper) = LiveKeeper::of(&self.home.task(&task.id)) {
                keeper.set_rules(self.host_rules(&task.workspace, &task.id)?);
            }
        }
        Ok(())
    }

    pub(crate) fn host_rules(&self, workspace: &Path, task: &str) -> Result<Vec<HostRule>> {
        let host = |rule: Remembered| {
            if let Allowance::Host(rule) = rule.allowance { Some(rule) } else { None }
        };
        Ok(self.store.rules(workspace, Some(task))?.into_iter().filter_map(host).collect())
    }

    pub(crate) fn allowed_paths(&self, workspace: &Path) -> Result<Vec<String>> {
        let glob = |rule: Remembered| {
            if let Allowance::Path { glob } = rule.allowance { Some(glob) } else { None }
        };
        Ok(self.remembered(workspace)?.into_iter().filter_map(glob).collect())
    }
}

impl Allowance {
    pub fn host(typed: &str, private: bool) -> Result<Self> {
        allowing(typed, private).map(Self::Host)
    }

    /// `typed` is a pattern as in `.gitignore`.
    pub fn path(typed: &str) -> Result<Self> {
        let glob = typed
            .trim()
            .strip_prefix("./")
            .map_or_else(|| typed.trim().to_owned(), |rest| format!("/{rest}"));
        let is_unclosed = glob.rfind('[') > glob.rfind(']');
        if matches!(glob.as_bytes(), [] | [b'/'] | [b'!' | b'#', ..])
            || is_unclosed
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

    pub fn reveal(key: &str) -> Result<Self> {
        if key.is_empty()
            || !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        {
            return Err(Error::new(
                "that is not the name of a key",
                "give only the name, as in `kule secrets reveal DATABASE_URL`",
            ));
        }
        Ok(Self::Reveal { reveal: key.into() })
    }
}

impl std::fmt::Display for Allowance {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Host(HostRule { host, port, allow, private }) => {
                let target = port.map_or_else(
                    || format!("{host}, ports 80 and 443"),
                    |port| host.with_port(port),
                );
                let also =
                    if *private && !host.is_loopback() { ", at a private address too" } else { "" };
                write!(out, "{} host {target}{also}", if *allow { "allow" } else { "deny" })
            }
            Self::Path { glob } => write!(out, "allow path {}", escape(glob)),
            Self::Read { read } => write!(out, "read {}", escape(read)),
            Self::Reveal { reveal } => write!(out, "reveal {}", escape(reveal)),
        }
    }
}

/// A yes to `typed`. To name a service of this machine is to mean its private address.
pub(crate) fn allowing(typed: &str, private: bool) -> Result<HostRule> {
    let (host, port) = parse_host(typed)?;
    if host.is_loopback() && port.is_none() {
        return Err(Error::new(
            format!("{host} needs a port"),
            "name the one service to open, as in localhost:5432",
        ));
    }
    Ok(HostRule { private: private || host.is_loopback(), host, port, allow: true })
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

impl Remembered {
    /// Where it holds, such as `this folder`.
    pub fn scope(&self) -> String {
        let wider = || if self.everywhere { "every folder" } else { "this folder" }.to_owned();
        self.task.as_ref().map_or_else(wider, |task| format!("task {task}"))
    }
}
