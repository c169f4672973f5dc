//! Whether an agent could start now, and what it lacks if not.

use std::path::Path;

use serde::Serialize;
use ts_rs::TS;

use super::{Known, Origin, keys};
use crate::{Engine, Result, escape};

#[derive(Clone, Serialize, TS)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Readiness {
    /// Unless it `is_installed`, Kule fetches its package at the first use.
    Startable {
        is_installed: bool,
        is_signed_out: bool,
    },
    Missing {
        message: String,
        hint: String,
    },
    Held {
        message: String,
    },
}

impl Engine {
    pub fn readiness(&self, agents: &[Known], workspace: &Path) -> Result<Vec<Readiness>> {
        let (secrets, kit) = (self.secrets()?, self.kit(&[])?);
        let of = |known: &Known| {
            let Some(profile) = known.profile.as_ref().filter(|_| known.held().is_none()) else {
                return Readiness::Held { message: escape(known.held().unwrap_or_default()) };
            };
            let has_key = profile.keys.keys().any(|key| keys::is_set(profile, key, &secrets, &kit));
            let is_signed_out =
                !profile.login.is_empty() && !has_key && !keys::has_login(profile, &kit);
            match self.is_installed(profile, workspace) {
                // Its program may be one of the extension's own files.
                Err(error) if !matches!(known.origin, Origin::Extension(_)) => {
                    Readiness::Missing { message: error.message, hint: error.hint }
                }
                found => {
                    Readiness::Startable { is_installed: found.unwrap_or(true), is_signed_out }
                }
            }
        };
        Ok(agents.iter().map(of).collect())
    }
}
