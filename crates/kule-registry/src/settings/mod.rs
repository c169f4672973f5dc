//! The user's mirrors and tokens, restated for a task. Nothing else of a settings file is passed on.

mod cargo;
mod maven;
mod npm;
mod python;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kule_proxy::{Key, Secret};

pub(crate) use self::cargo::home as cargo_home;
use crate::Host;
use crate::address::Address;

/// A user's name of this length is taken for a token.
const MIN_TOKEN: usize = 20;

#[derive(Default)]
pub struct Settings {
    /// Each registry that the settings name, with the manager whose it is.
    pub hosts: BTreeSet<(&'static str, Host)>,
    /// The tokens, for downloads only.
    pub keys: Vec<Key>,
    /// What a task needs in order to use the same registries. These hold placeholders, and no token.
    pub env: Vec<(String, String)>,
    pub files: Vec<(&'static str, String)>,
}

impl Settings {
    /// A file that its own manager would refuse counts as empty.
    pub fn read(home: &Path) -> Self {
        let mut settings = Self::default();
        settings.read_npm(home);
        settings.read_python(home);
        settings.read_cargo(home);
        settings.read_go(home);
        settings.read_maven(home);
        settings
    }

    fn read_go(&mut self, home: &Path) {
        let saved = || {
            read(&config_folder(home).join("go/env"))
                .lines()
                .find_map(|line| Some(line.strip_prefix("GOPROXY=")?.to_owned()))
        };
        if let Some(list) = variable("GOPROXY").or_else(saved) {
            let restate = |entry: &str| {
                let (address, separator) = entry.split_at(entry.trim_end_matches([',', '|']).len());
                let word =
                    || Some(address.to_owned()).filter(|word| word == "direct" || word == "off");
                self.registry("go", address, home).or_else(word).map(|address| address + separator)
            };
            let list = list.split_inclusive([',', '|']).filter_map(restate).collect();
            self.env.push(("GOPROXY".into(), list));
        }
    }

    /// Notes a registry. Returns its address for the task, with a placeholder for the login that it or `.netrc` has.
    fn registry(&mut self, manager: &'static str, address: &str, home: &Path) -> Option<String> {
        let address = Address::parse(address)?;
        self.hosts.insert((manager, address.host.clone()));
        let from_netrc = || {
            ["pip", "uv", "go"]
                .contains(&manager)
                .then(|| netrc_login(home, address.host.0.as_str()))?
        };
        let login = address.login.clone().or_else(from_netrc).and_then(|(name, password)| {
            // Either half can be the token, and the proxy fills both.
            let name = if password.is_empty() || name.len() >= MIN_TOKEN {
                self.placeholder(&name, &address.host)?
            } else {
                percent_encoding::utf8_percent_encode(&name, percent_encoding::NON_ALPHANUMERIC)
                    .to_string()
            };
            Some(format!(
                "{name}:{}",
                self.placeholder(&password, &address.host).unwrap_or_default()
            ))
        });
        Some(address.with_login(login.as_deref()))
    }

    fn placeholder(&mut self, token: &str, host: &Host) -> Option<String> {
        let key = key(token, host)?;
        self.keys.push(key.clone());
        Some(key.placeholder)
    }
}

fn key(token: &str, (host, _): &Host) -> Option<Key> {
    Key::new("a registry's token", Secret::new(token.into()), vec![host.clone()], true).ok()
}

fn netrc_login(home: &Path, host: &str) -> Option<(String, String)> {
    let text = read(&variable("NETRC").map_or_else(|| home.join(".netrc"), PathBuf::from));
    let words: Vec<&str> = text.split_whitespace().map(|word| word.trim_matches('"')).collect();
    let entry = words
        .split(|word| matches!(*word, "machine" | "default"))
        .find(|entry| entry.first() == Some(&host))?;
    let field = |name| {
        entry[1..]
            .chunks(2)
            .find(|pair| pair[0] == name)
            .and_then(|pair| pair.get(1))
            .map(|value| value.to_string())
    };
    Some((field("login").unwrap_or_default(), field("password")?))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn config_folder(home: &Path) -> PathBuf {
    variable("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from)
}

/// A relative path would be in the workspace.
fn read(path: &Path) -> String {
    let bytes = Some(path)
        .filter(|path| path.is_absolute())
        .and_then(|path| std::fs::read(path).ok())
        .unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}
