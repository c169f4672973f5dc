//! Cargo's registries, and the sources that replace them.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::Settings;
use super::sources::{path_in, read, variable};
use crate::address::Address;

/// Cargo reads this from every folder, after the project's own.
const FILE: &str = "/.cargo/config.toml";
/// Each section, and the field of its entries that holds an address.
const SECTIONS: [(&str, &str); 2] = [("registries", "index"), ("source", "registry")];

pub(crate) fn home(user_home: &Path) -> PathBuf {
    path_in("CARGO_HOME", user_home.join(".cargo"))
}

impl Settings {
    pub(super) fn read_cargo(&mut self) {
        let folder = home(&self.home);
        let (config, credentials) =
            (table(&folder, "config"), LazyCell::new(|| table(&folder, "credentials")));
        // A source in a folder of the user's is not in the task.
        let is_remote = |name: &&str| {
            SECTIONS.iter().any(|(section, key)| field(&config, section, name, key).is_some())
        };
        let mut restated = Table::new();
        for (section, key) in SECTIONS {
            let mut entries = Table::new();
            for name in
                config.get(section).and_then(Value::as_table).into_iter().flat_map(Table::keys)
            {
                let (address, mut entry) = (field(&config, section, name, key), Table::new());
                entry.extend(address.and_then(|address| {
                    Some((key.into(), self.registry("cargo", address)?.into()))
                }));
                let other = field(&config, section, name, "replace-with").filter(is_remote);
                entry.extend(other.map(|other| ("replace-with".into(), other.into())));

                let name_in_env =
                    format!("CARGO_REGISTRIES_{}_TOKEN", name.to_uppercase().replace('-', "_"));
                let saved = || {
                    [&*credentials, &config]
                        .into_iter()
                        .find_map(|file| field(file, section, name, "token"))
                };
                if let Some(address) =
                    address.and_then(Address::parse).filter(|_| section == "registries")
                    && let Some(token) = variable(&name_in_env).or_else(|| saved().map(Into::into))
                {
                    entry.insert("credential-provider".into(), "cargo:token".into());
                    self.pass_token(&name_in_env, Some(token), &address.host.0);
                }
                entries.extend((!entry.is_empty()).then(|| (name.clone(), entry.into())));
            }
            restated.extend((!entries.is_empty()).then(|| (section.into(), entries.into())));
        }
        if !restated.is_empty() {
            self.pass_file(FILE, restated.to_string(), &[]);
        }
    }
}

/// A file of Cargo's home, under its present name or its older one.
fn table(folder: &Path, name: &str) -> Table {
    let mut texts =
        [format!("{name}.toml"), name.into()].into_iter().map(|name| read(&folder.join(name)));
    texts.find(|text| !text.is_empty()).and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn field<'a>(file: &'a Table, section: &str, entry: &str, key: &str) -> Option<&'a str> {
    file.get(section)?.get(entry)?.get(key)?.as_str()
}
