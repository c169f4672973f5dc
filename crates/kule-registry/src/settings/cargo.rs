//! Cargo's registries, and the sources that replace them.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::{Settings, read, variable};
use crate::address::Address;

/// Cargo reads this from every folder, after the project's own.
const FILE: &str = "/.cargo/config.toml";

pub(crate) fn home(user_home: &Path) -> PathBuf {
    variable("CARGO_HOME").map_or_else(|| user_home.join(".cargo"), PathBuf::from)
}

impl Settings {
    pub(super) fn read_cargo(&mut self, user_home: &Path) {
        let table = |name: &str| {
            let text = [format!("{name}.toml"), name.into()]
                .iter()
                .map(|name| read(&home(user_home).join(name)))
                .find(|text| !text.is_empty());
            text.and_then(|text| text.parse::<Table>().ok()).unwrap_or_default()
        };
        let config = table("config");
        let entries =
            |section: &str| config.get(section).and_then(Value::as_table).into_iter().flatten();
        let mut restated = Table::new();
        for (section, field) in [("registries", "index"), ("source", "registry")] {
            for (name, entry) in entries(section) {
                let address = entry.get(field).and_then(Value::as_str);
                let mut kept = Table::from_iter(address.and_then(|address| {
                    Some((field.into(), self.registry("cargo", address, user_home)?.into()))
                }));
                // A source in a folder of the user's is not in the task.
                let is_remote = |other: &&str| {
                    entries("source").chain(entries("registries")).any(|(name, entry)| {
                        name == other && entry.get("registry").or(entry.get("index")).is_some()
                    })
                };
                kept.extend(
                    entry
                        .get("replace-with")
                        .and_then(Value::as_str)
                        .filter(is_remote)
                        .map(|other| ("replace-with".into(), other.into())),
                );
                let name_in_env =
                    format!("CARGO_REGISTRIES_{}_TOKEN", name.to_uppercase().replace('-', "_"));
                let saved = || {
                    Some(
                        table("credentials")
                            .get("registries")?
                            .get(name)?
                            .get("token")
                            .or(entry.get("token"))?
                            .as_str()?
                            .to_owned(),
                    )
                };
                if let Some(address) =
                    address.and_then(Address::parse).filter(|_| section == "registries")
                    && let Some(placeholder) = variable(&name_in_env)
                        .or_else(saved)
                        .and_then(|token| self.placeholder(&token, &address.host))
                {
                    kept.insert("credential-provider".into(), "cargo:token".into());
                    self.env.push((name_in_env, placeholder));
                }
                if let Some(section) = restated
                    .entry(section)
                    .or_insert(Table::new().into())
                    .as_table_mut()
                    .filter(|_| !kept.is_empty())
                {
                    section.insert(name.clone(), kept.into());
                }
            }
        }
        self.files.extend((!restated.is_empty()).then(|| (FILE, restated.to_string())));
    }
}
