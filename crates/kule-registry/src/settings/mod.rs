//! The user's mirrors and tokens, restated for a task. Nothing else of a settings file is passed on.
//!
//! A host for which the settings have only a login is no registry: that login may open much else.

mod cargo;
mod go;
mod maven;
mod npm;
mod python;
mod ruby;
mod sources;
mod yarn;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kule_policy::HostName;
use kule_proxy::{Key, Secret};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) use self::cargo::home as cargo_home;
pub use self::npm::NPMRC;
use self::sources::{netrc_login, variable};
use crate::Host;
use crate::address::Address;

#[derive(Default)]
pub struct Settings {
    /// Each registry that the settings name, with the manager whose it is.
    pub hosts: BTreeSet<(&'static str, Host)>,
    /// The tokens, for downloads only.
    pub keys: Vec<Key>,
    /// What a task needs in order to use the same registries. These hold placeholders, and no token.
    pub env: Vec<(String, String)>,
    pub files: Vec<(&'static str, String)>,
    pub has_npm_login: bool,
    home: PathBuf,
}

/// A user's name of this length is taken for a token.
const MIN_TOKEN: usize = 20;

impl Settings {
    /// Nothing in `workspace` is read: `npmrcs` are the texts of its own, whose logins come before the user's.
    /// A file that its own manager would refuse counts as empty.
    pub fn read(home: &Path, workspace: &Path, npmrcs: &[String]) -> Self {
        let mut settings = Self { home: home.into(), ..Self::default() };
        settings.read_npm(workspace, npmrcs);
        settings.read_yarn();
        settings.read_pip();
        settings.read_uv();
        settings.read_cargo();
        settings.read_go();
        settings.read_gem();
        settings.read_bundler();
        settings.read_maven();
        settings
    }

    /// Notes a registry. Returns its address for the task, with a placeholder for the login that it or `.netrc` has.
    fn registry(&mut self, manager: &'static str, address: &str) -> Option<String> {
        let address = Address::parse(address)?;
        let host = &address.host.0;
        self.hosts.insert((manager, address.host.clone()));
        let from_netrc =
            || ["pip", "uv", "go"].contains(&manager).then(|| netrc_login(&self.home, host))?;
        let login = address.login.clone().or_else(from_netrc);
        Some(address.with_login(login.and_then(|login| self.login(login, host)).as_deref()))
    }

    /// `NAME:PASSWORD`, as an address would have it. Either half can be the token, and the proxy fills both.
    fn login(&mut self, (name, password): (String, String), host: &HostName) -> Option<String> {
        let name = if password.is_empty() || name.len() >= MIN_TOKEN {
            self.placeholder(&name, host)?
        } else {
            utf8_percent_encode(&name, NON_ALPHANUMERIC).to_string()
        };
        Some(format!("{name}:{}", self.placeholder(&password, host).unwrap_or_default()))
    }

    fn placeholder(&mut self, token: &str, host: &HostName) -> Option<String> {
        let key = key(token, host)?;
        self.keys.push(key.clone());
        Some(key.placeholder)
    }

    /// Gives the task a variable of the user's that holds a user's name for `host`.
    fn pass_name(&mut self, name: &str, host: &HostName) {
        match variable(name) {
            // The proxy would blank a plain name in all that is downloaded.
            Some(value) if value.len() < MIN_TOKEN => self.env.push((name.into(), value)),
            value => self.pass_token(name, value, host),
        }
    }

    /// Gives the task a variable with a placeholder for `token`. It is the same for each host that shares the variable.
    fn pass_token(&mut self, name: &str, token: Option<String>, host: &HostName) {
        let Some(mut key) = token.and_then(|token| key(&token, host)) else { return };
        let is_placeholder = |value: &str| value.ends_with(Key::END);
        match self.env.iter().find(|(known, value)| known == name && is_placeholder(value)) {
            Some((_, placeholder)) => key.placeholder.clone_from(placeholder),
            None => self.env.push((name.into(), key.placeholder.clone())),
        }
        self.keys.push(key);
    }

    /// Gives the task a file, and the variables that lead to it.
    fn pass_file(&mut self, path: &'static str, text: String, variables: &[&str]) {
        self.files.push((path, text));
        self.env.extend(variables.iter().map(|name| (name.to_string(), path.into())));
    }
}

fn key(token: &str, host: &HostName) -> Option<Key> {
    Key::new("a registry's token", Secret::new(token.into()), vec![host.clone()], true).ok()
}
