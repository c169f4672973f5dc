//! Getting an agent ready to start.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kule_agent::{AgentError, DEFAULT_AGENT, Profile, Server, Terminal};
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
    /// Those that go in its settings.
    pub(crate) rules: Option<String>,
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

/// Linux takes up to 128 KiB in one.
const MAX_ARGUMENT: usize = 100_000;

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
            rules: None,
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

impl Agent {
    /// Gives the rules to its own interface. Returns them if that has no way to take them.
    pub fn take_rules(&mut self, rules: String) -> Option<String> {
        let terminal = self.terminal?;
        // The user's own use of the option, or of its `-file` form, would clash with it.
        let is_free = |option: &&String| {
            !self.argv.iter().any(|word| word.as_encoded_bytes().starts_with(option.as_bytes()))
        };
        match terminal.rules_option.as_ref().filter(is_free) {
            Some(option) if rules.len() <= MAX_ARGUMENT && !rules.contains('\0') => {
                self.argv.insert(self.own_words, format!("{option}={rules}").into())
            }
            _ if terminal.rules_key.is_some() => self.rules = Some(rules),
            _ => return Some(rules),
        }
        None
    }

    /// An error of this agent's, with its own advice.
    pub fn failure(&self, error: &AgentError) -> Error {
        failure(&self.profile, error)
    }
}

pub(super) fn failure(profile: &Profile, error: &AgentError) -> Error {
    Error::new(escape(error.to_string()), profile.hint(error))
}
