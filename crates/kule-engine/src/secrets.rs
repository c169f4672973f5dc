//! Secrets that tasks can use and never see. A value is in the OS keychain, or else in a file that only the user can read.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use kule_keeper::{KeeperError, Key, Secret};
use kule_policy::HostName;
use kule_sandbox::AbsPath;
use serde::{Deserialize, Serialize};

use crate::home::replace_file;
use crate::rules::parse_host;
use crate::{Allowance, Engine, Error, Remembered, Result, Scope, few, shown};

/// All of a secret but its value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretInfo {
    /// The variable that holds its placeholder.
    pub name: String,
    pub hosts: Vec<HostName>,
    pub fetch_only: bool,
    pub in_keychain: bool,
}

/// It must fit in a request's head.
pub const MAX_SECRET: usize = 16 << 10;
const RESERVED: [&str; 7] = ["HOME", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "USER"];

impl SecretInfo {
    /// Checks what the user typed, before they are asked for the value.
    pub fn new(name: &str, hosts: &[String], fetch_only: bool) -> Result<Self> {
        let is_name = name.len() <= 100
            && name.starts_with(|first: char| !first.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        // What was typed may be the secret itself, so it is not repeated.
        if RESERVED.contains(&name) {
            return Err(Error::new(
                format!("every task needs its own {name}"),
                "choose another name",
            ));
        } else if !is_name {
            return Err(Error::new(
                "a secret's name must be that of a variable, such as GITHUB_TOKEN",
                "give only the name; Kule asks for the value, or reads it from stdin",
            ));
        }
        let whole_host = |typed: &String| match parse_host(typed)? {
            (host, None | Some(443)) => Ok(host),
            (host, _) => Err(Error::new(
                "a secret goes to a host over TLS, on any port that the task may reach",
                format!("give `--host {host}`"),
            )),
        };
        let hosts = hosts.iter().map(whole_host).collect::<Result<_>>()?;
        Ok(Self { name: name.into(), hosts, fetch_only, in_keychain: false })
    }
}

impl Engine {
    pub fn secrets(&self) -> Result<Vec<SecretInfo>> {
        self.store.secrets()
    }

    /// Replaces any secret of the same name.
    pub fn add_secret(&mut self, mut info: SecretInfo, value: &str) -> Result<SecretInfo> {
        let value = value.trim_start_matches('\u{feff}').trim();
        if !(Key::MIN_BLANKED..=MAX_SECRET).contains(&value.len()) {
            return Err(Error::new(
                format!(
                    "the value of {} must have from {} bytes to 16 KiB",
                    info.name,
                    Key::MIN_BLANKED
                ),
                "give it again",
            ));
        }
        Key::new(&info.name, Secret::new(value.into()), Vec::new(), false)
            .map_err(KeeperError::from)?;
        self.settle()?;
        // A new value must never go to the old one's hosts.
        self.secrets()?
            .iter()
            .filter(|old| old.name == info.name)
            .try_for_each(|old| self.discard_secret(old))?;
        info.in_keychain =
            self.keychain(&info.name).and_then(|entry| entry.set_password(value)).is_ok();
        if !info.in_keychain {
            DirBuilder::new().recursive(true).mode(0o700).create(self.secret_file(""))?;
            replace_file(&self.secret_file(&info.name), value.as_bytes())?;
        }
        self.store.put_secret(&info).map(|()| info)
    }

    pub fn remove_secret(&self, name: &str) -> Result<()> {
        let unknown =
            || Error::new("there is no secret of that name", "`kule secrets list` shows them");
        self.discard_secret(
            &self.secrets()?.into_iter().find(|info| info.name == name).ok_or_else(unknown)?,
        )
    }

    /// Stops masking a key in a workspace's tasks. It must be one that is masked there.
    pub fn reveal(&mut self, workspace: &Path, key: &str) -> Result<Remembered> {
        let allowance = Allowance::reveal(key)?;
        let is_same = |rule: &Remembered| matches!(&rule.allowance, Allowance::Reveal { reveal } if reveal == key);
        if let Some(rule) = self.remembered(workspace)?.into_iter().find(is_same) {
            return Ok(rule);
        }
        let masked = self
            .try_task(workspace)?
            .masked_keys()
            .map(|(_, key)| key.clone())
            .collect::<BTreeSet<_>>();
        if masked.contains(key) {
            return self.remember(Scope::Workspace(workspace), allowance);
        }
        // What was typed may be the secret itself, so it is not repeated.
        let hint = match masked.is_empty() {
            true => "tasks see this folder's .env files as they are".into(),
            false => format!("name one of {}", few(masked)),
        };
        Err(Error::new("no key of that name is masked in this folder", hint))
    }

    fn discard_secret(&self, info: &SecretInfo) -> Result<()> {
        self.store.remove_secret(&info.name)?;
        let _ = fs::remove_file(self.secret_file(&info.name));
        if info.in_keychain
            && let Err(error) =
                self.keychain(&info.name).and_then(|entry| entry.delete_credential())
        {
            self.front.notice(&format!(
                "the old value of {} may still be in your keychain: {error}",
                info.name
            ));
        }
        Ok(())
    }

    /// Each secret with a fresh placeholder. A run goes on without one that cannot be read.
    pub(crate) fn secret_keys(&self) -> Result<Vec<(String, Key)>> {
        let mut keys = Vec::new();
        for SecretInfo { name, hosts, fetch_only, in_keychain } in self.secrets()? {
            let value = match in_keychain {
                true => self
                    .keychain(&name)
                    .and_then(|entry| entry.get_password())
                    .map_err(|error| error.to_string()),
                false => {
                    fs::read_to_string(self.secret_file(&name)).map_err(|error| error.to_string())
                }
            };
            match value {
                Ok(value) => keys.push((
                    name.clone(),
                    Key::new(&name, Secret::new(value), hosts, fetch_only)
                        .map_err(KeeperError::from)?,
                )),
                Err(error) => self.front.notice(&format!(
                    "this run does not get the secret {name}, which cannot be read: {error}"
                )),
            }
        }
        Ok(keys)
    }

    fn keychain(&self, name: &str) -> keyring::Result<keyring::Entry> {
        keyring::Entry::new("kule", &format!("{name} in {}", shown(&self.home.root)))
    }

    fn secret_file(&self, name: &str) -> AbsPath {
        self.home.root.join("secrets").join(name)
    }
}
