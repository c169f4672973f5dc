//! The program that a command means: the user's own, an extension's, or one in a pinned package.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kule_agent::{AgentError, Installed, Package, Profile};

use super::ready::failure;
use super::{Agent, Extension};
use crate::{Engine, Error, Result};

impl Engine {
    /// Says whether an agent could start with nothing being fetched. `Ok(false)` if its package would be.
    pub(crate) fn is_installed(&self, profile: &Profile, workspace: &Path) -> Result<bool> {
        match (
            self.find_program(profile, &profile.installed_command(), workspace),
            Package::in_command(&profile.command),
        ) {
            (Ok(_), Ok(Some(_))) if profile.vendor().is_some() => Ok(true),
            (_, Ok(Some(package))) => self.is_stored(&package),
            (found, _) => found.map(|_| true).map_err(|error| failure(profile, &error)),
        }
    }

    /// The user's own copy if that will do, and else the one in the profile's package.
    pub(super) fn vendors_program(
        &self,
        agent: &mut Agent,
        command: &[String],
        workspace: &Path,
    ) -> Result<Vec<OsString>> {
        let profile = agent.profile.clone();
        let error = match self.find_program(&profile, command, workspace) {
            Ok(installed) => return Ok(agent.take_in(installed)),
            Err(error) => error,
        };
        let packaged = command.split_first().filter(|(program, _)| {
            profile.vendor().is_some_and(|vendor| {
                vendor.program == **program || vendor.in_package.contains(program)
            })
        });
        let (Some((program, arguments)), Ok(Some(package))) =
            (packaged, Package::in_command(&profile.command))
        else {
            return Err(failure(&profile, &error));
        };
        if matches!(error, AgentError::TooOld { .. }) {
            self.front.notice(&format!("{error}, so it runs {}", package.pinned.join(" ")));
        }
        let stored = self.stored(&package).map_err(|cause| Error {
            message: format!("{error}; {}", cause.message),
            hint: profile.hint(&error),
            ..cause
        })?;
        agent.mounts.push(stored.mount.clone());
        Ok(stored.argv(program, arguments))
    }

    fn find_program(
        &self,
        profile: &Profile,
        command: &[String],
        workspace: &Path,
    ) -> std::result::Result<Installed, AgentError> {
        let (vendor, home) = (profile.vendor(), self.user.home_inside());
        let places: Vec<PathBuf> =
            vendor.iter().flat_map(|vendor| &vendor.places).map(|place| home.join(place)).collect();
        let mut installed = Installed::find(
            &profile.name,
            command,
            &[self.search_path(workspace), places.clone()].concat(),
        )?;
        if vendor.is_some_and(|vendor| command.first() == Some(&vendor.program)) {
            profile.check_version(installed.version.as_deref())?;
        }
        // An archive that was unpacked there has more than the one program.
        let holds_it = |place: &PathBuf| installed.needs.iter().any(|need| need.starts_with(place));
        let unpacked: Vec<PathBuf> =
            places.iter().filter_map(|place| place.canonicalize().ok()).filter(holds_it).collect();
        installed.needs.extend(unpacked);
        Ok(installed)
    }

    /// A program in the workspace would get the agent's login.
    fn search_path(&self, workspace: &Path) -> Vec<PathBuf> {
        let (path, is_project) =
            (std::env::var_os("PATH").unwrap_or_default(), self.objection(workspace).is_none());
        std::env::split_paths(&path)
            .filter(|folder| {
                !(is_project && kule_sandbox::without_dots(folder).starts_with(workspace))
            })
            .collect()
    }

    /// The argv for a command of the user's or of an extension's, in which `./` is the extension's folder.
    pub(super) fn resolve(
        &self,
        agent: &mut Agent,
        name: &str,
        command: &[String],
        extension: Option<&Extension>,
        workspace: &Path,
    ) -> Result<Vec<OsString>> {
        let mount = extension.map(Extension::mount);
        let placed =
            |word: &String| match (&mount, word.strip_prefix("./"), word.strip_prefix("~/")) {
                (Some(mount), Some(rest), _) => mount.seen_at().join(rest).to_string_lossy().into(),
                (_, _, Some(rest)) => self.user.home_inside().join(rest).to_string_lossy().into(),
                _ => word.clone(),
            };
        let words: Vec<String> = command.iter().map(placed).collect();
        agent.mounts.extend(mount.clone().filter(|mount| !agent.mounts.contains(mount)));
        if let Ok(Some(package)) = Package::in_command(&words) {
            let stored = self.stored(&package)?;
            agent.mounts.push(stored.mount.clone());
            Ok(stored.argv(&stored.program, &package.arguments))
        } else if mount.is_some()
            && command.first().is_some_and(|program| program.starts_with("./"))
        {
            Ok(words.into_iter().map(Into::into).collect())
        } else {
            let found = Installed::find(name, &words, &self.search_path(workspace));
            Ok(agent.take_in(found.map_err(|error| Error::new(&error, error.hint()))?))
        }
    }
}

impl Agent {
    fn take_in(&mut self, installed: Installed) -> Vec<OsString> {
        self.needs.extend(installed.needs);
        installed.argv
    }
}
