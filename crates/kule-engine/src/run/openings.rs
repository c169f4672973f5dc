//! What the user opens for one run, or shuts.

use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::time::Duration;

use kule_keeper::{Notice, Port};

use crate::rules::allowing;
use crate::{Error, Limits, Result, escape};

#[derive(Clone, Debug, Default)]
pub struct Openings {
    /// Absolute paths.
    pub read: Vec<PathBuf>,
    pub pass_env: Vec<String>,
    /// `HOST` or `HOST:PORT`.
    pub hosts: Vec<String>,
    pub publish: Vec<Port>,
    pub no_network: bool,
    pub no_services: bool,
    /// The project's `setup` hook does not run first.
    pub no_setup: bool,
    /// It gets none of the secrets that the user has added.
    pub without_secrets: bool,
    /// The command may make user namespaces.
    pub nested: bool,
    /// Note the paths that the command wants and does not get.
    pub explain: bool,
    /// In place of those in the user's settings.
    pub limits: Limits,
    /// How long a connection that asks is held.
    pub patience: Duration,
    /// Hears of questions and published ports.
    pub notices: Option<Sender<Notice>>,
}

/// No question waits longer.
pub const MAX_PATIENCE: Duration = Duration::from_secs(15 * 60);

impl Openings {
    /// Finds bad input before a task is made for it.
    pub fn check(&self) -> Result<()> {
        self.hosts.iter().try_for_each(|host| allowing(host, false).map(drop))?;
        match self.pass_env.iter().find(|name| name.is_empty() || name.contains('=')) {
            Some(name) => Err(Error::new(
                format!(
                    "`{}=…` is not a variable's name",
                    escape(name.split('=').next().unwrap_or_default())
                ),
                "set the variable in your shell, and give --pass-env only its name",
            )),
            None => Ok(()),
        }
    }
}
