//! Getting an agent ready to start: finding its program, or installing it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kule_agent::{AgentError, DEFAULT_AGENT, Installed, Package, Profile, Server, Terminal};
use kule_sandbox::Mount;

use super::{Extension, Known, Origin, keys};
use crate::{Engine, Error, Result, escape};

#[derive(Clone, Debug)]
pub struct Agent {
    pub profile: Profile,
    pub argv: Vec<OsString>,
    /// What a task's log calls its run, if not by its command line.
    pub(crate) label: Option<String>,
    /// Those of the approved extensions, as the agent must start them.
    pub servers: Vec<Server>,
    /// How to sign in over ACP, if it asks.
    pub method: Option<String>,
    /// In its own interface it tells of no tool calls, so whoever runs it saves the steps.
    pub terminal: Option<&'static Terminal>,
    /// How many words of `argv` come before the user's own.
    pub(crate) own_words: usize,
    /// The user has neither a login nor a key for it.
    pub is_signed_out: bool,
    /// It has no login, and the key that its vendor's settings name.
    pub(crate) is_by_key: bool,
    pub(crate) needs: Vec<PathBuf>,
    pub(crate) mounts: Vec<Mount>,
    /// The workspace whose state it has, if that is not its task's.
    pub(crate) state_of: Option<PathBuf>,
    /// Without this it gets none of the user's keys, logins or files.
    pub(crate) is_trusted: bool,
    /// It is on trial, and its state is thrown away.
    pub(crate) is_on_trial: bool,
}

pub enum Face {
    Acp,
    /// Its own terminal interface, with these arguments.
    Terminal(Vec<OsString>),
    /// Any command, with the agent's openings.
    Command(Vec<OsString>),
    /// One of its vendor's programs.
    Program(Vec<String>),
}

impl Engine {
    /// The agent with this name, or the default one. This may install it.
    pub fn ready_agent(
        &mut self,
        name: Option<&str>,
        face: Face,
        workspace: &Path,
    ) -> Result<Agent> {
        let known = self.agent(name.unwrap_or(DEFAULT_AGENT))?;
        if known.held().is_some() {
            return Err(known.refusal());
        }
        self.settle()?;
        let with_servers = matches!(face, Face::Acp | Face::Terminal(_));
        // Reading an extension hashes all of its files.
        let extensions = if with_servers || matches!(known.origin, Origin::Extension(_)) {
            self.extensions()?
        } else {
            Vec::new()
        };
        let mut agent = self.prepare(&known, face, &extensions, workspace)?;
        for extension in extensions.iter().filter(|extension| with_servers && extension.is_usable())
        {
            for server in &extension.manifest.servers {
                let argv = self.resolve(
                    &mut agent,
                    &server.name,
                    &server.command,
                    Some(extension),
                    workspace,
                )?;
                let command = argv.iter().map(|word| word.to_string_lossy().into()).collect();
                agent.servers.push(Server { command, ..server.clone() });
            }
        }
        if let Some(vendor) = agent.profile.vendor() {
            self.give_notice(&known.name, &vendor.notice)?;
        }
        Ok(agent)
    }

    pub(super) fn prepare(
        &self,
        known: &Known,
        face: Face,
        extensions: &[Extension],
        workspace: &Path,
    ) -> Result<Agent> {
        let profile = known.sound()?;
        let (secrets, kit) = (self.secrets()?, self.kit(&[])?);
        let is_set = |key: &String| keys::is_set(profile, key, &secrets, &kit);
        let (has_login, has_key) =
            (keys::has_login(profile, &kit), profile.keys.keys().any(is_set));
        let vendors_key = profile.vendor().and_then(|vendor| Some(&vendor.settings.as_ref()?.key));
        let method = match (has_login, has_key) {
            (false, true) => &profile.key_method,
            (false, false) if !profile.login.is_empty() => &None,
            _ => &profile.login_method,
        };
        let mut agent = Agent {
            profile: profile.clone(),
            argv: Vec::new(),
            label: (!matches!(face, Face::Command(_))).then(|| known.name.clone()),
            servers: Vec::new(),
            method: method.clone(),
            is_signed_out: !has_login && !has_key,
            is_by_key: !has_login && vendors_key.is_some_and(is_set),
            terminal: None,
            own_words: 0,
            needs: Vec::new(),
            mounts: Vec::new(),
            state_of: None,
            is_trusted: known.is_approved,
            is_on_trial: false,
        };
        let extension = extensions
            .iter()
            .find(|extension| known.origin == Origin::Extension(extension.name.clone()));
        agent.argv = match (face, profile.vendor()) {
            (Face::Command(argv), _) => argv,
            (Face::Acp, None) => {
                self.resolve(&mut agent, &known.name, &profile.command, extension, workspace)?
            }
            (Face::Acp, Some(_)) => {
                self.vendors_program(&mut agent, &profile.installed_command(), workspace)?
            }
            (Face::Program(command), _) => self.vendors_program(&mut agent, &command, workspace)?,
            (Face::Terminal(arguments), vendor) => {
                let none = || {
                    Error::new(
                        format!("Kule knows no terminal interface of {}", known.name),
                        "start it with `kule exec --agent NAME -- COMMAND`",
                    )
                };
                let terminal =
                    vendor.and_then(|vendor| vendor.terminal.as_ref()).ok_or_else(none)?;
                agent.profile.env.extend(terminal.env.clone());
                agent.terminal = Some(terminal);
                let own = self.vendors_program(&mut agent, &terminal.command, workspace)?;
                agent.own_words = own.len();
                [own, arguments].concat()
            }
        };
        Ok(agent)
    }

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
    fn vendors_program(
        &self,
        agent: &mut Agent,
        command: &[String],
        workspace: &Path,
    ) -> Result<Vec<OsString>> {
        let (profile, (program, arguments)) =
            (agent.profile.clone(), command.split_first().unwrap_or((&EMPTY, &[])));
        let error = match self.find_program(&profile, command, workspace) {
            Ok(installed) => return Ok(agent.take_in(installed)),
            Err(error) => error,
        };
        let is_in_package = profile.vendor().is_some_and(|vendor| {
            vendor.program == *program || vendor.in_package.contains(program)
        });
        let Some(package) =
            Package::in_command(&profile.command).ok().flatten().filter(|_| is_in_package)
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
    fn resolve(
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

    fn give_notice(&self, name: &str, notice: &str) -> Result<()> {
        let key = format!("noticed {name}");
        if self.store.fact(&key)?.is_some() {
            Ok(())
        } else if self.front.agrees(notice) {
            self.store.set_fact(&key, "")
        } else {
            Err(Error::new(format!("{name} was not started"), "`kule agents` lists the others"))
        }
    }
}

static EMPTY: String = String::new();

impl Agent {
    fn take_in(&mut self, installed: Installed) -> Vec<OsString> {
        self.needs.extend(installed.needs);
        installed.argv
    }

    /// An error of this agent's, with its own advice.
    pub fn failure(&self, error: &AgentError) -> Error {
        failure(&self.profile, error)
    }
}

fn failure(profile: &Profile, error: &AgentError) -> Error {
    Error::new(escape(error.to_string()), profile.hint(error))
}
