//! `.npmrc`, which pnpm and Yarn 1 read too, and pnpm's own file of logins.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Settings;
use super::sources::{config_folder, expanded, read, variable};
use crate::address::Address;
use crate::manager::on_path;

/// Where a task finds the restated file.
pub const NPMRC: &str = "/run/kule/npmrc";

impl Settings {
    pub(super) fn read_npm(&mut self, workspace: &Path, npmrcs: &[String]) {
        let file = own_variable("userconfig").map_or(self.home.join(".npmrc"), PathBuf::from);
        let mut user = parse(&read(&config_folder(&self.home).join("pnpm/auth.ini")));
        user.extend(parse(&read(&file)));
        user.extend(own_variable("registry").map(|registry| ("registry".into(), registry)));
        user.extend(npmrcs.iter().flat_map(|text| literal_logins(text)));
        if !user.keys().any(|key| is_registry(key) || key.starts_with("//")) {
            return;
        }
        // The restated file takes the global one's place.
        let global = global_files(user.get("prefix"), workspace);
        let all: BTreeMap<_, _> =
            global.iter().flat_map(|file| parse(&read(file))).chain(user).collect();

        let mut text = String::new();
        for (key, address) in all.iter().filter(|(key, _)| is_registry(key)) {
            text.extend(self.registry("npm", address).map(|address| format!("{key}={address}\n")));
        }
        // Logins are keyed by address, without the scheme.
        let places: BTreeSet<&str> =
            all.keys().filter_map(|key| Some(key.rsplit_once(':')?.0)).collect();
        for place in places {
            if let Some(Address { host: (host, _), .. }) = Address::parse(&format!("https:{place}"))
                && let Some((field, token)) = login(|field| all.get(&format!("{place}:{field}")))
                && let Some(placeholder) = self.placeholder(&token, &host)
            {
                text += &format!("{place}:{field}={placeholder}\n");
                self.has_npm_login = true;
            }
        }
        // From version 11 on, pnpm reads none of npm's variables.
        self.pass_file(NPMRC, text, &["NPM_CONFIG_GLOBALCONFIG", "pnpm_config_npmrc_auth_file"]);
    }
}

fn is_registry(key: &str) -> bool {
    key == "registry" || (key.starts_with('@') && key.ends_with(":registry"))
}

/// Under `npm run`, the lower-case names hold the project's settings.
fn own_variable(setting: &str) -> Option<String> {
    let name = format!("npm_config_{setting}");
    variable(&name.to_uppercase())
        .or_else(|| variable(&name).filter(|_| variable("npm_lifecycle_event").is_none()))
}

/// Debian's npm has the first, and any other the second.
fn global_files(prefix: Option<&String>, workspace: &Path) -> Vec<PathBuf> {
    if let Some(file) = own_variable("globalconfig") {
        return vec![file.into()];
    }
    let of_node =
        || Some(on_path("node", workspace)?.canonicalize().ok()?.parent()?.parent()?.into());
    let prefix = own_variable("prefix").or(prefix.cloned()).map(PathBuf::from).or_else(of_node);
    ["/".into()].into_iter().chain(prefix).map(|top: PathBuf| top.join("etc/npmrc")).collect()
}

/// The field that sends a login as it is in a header, and its value.
fn login<'a>(field: impl Fn(&str) -> Option<&'a String>) -> Option<(&'static str, String)> {
    let joined = || {
        let password = BASE64_STANDARD.decode(field("_password")?).ok()?;
        Some(BASE64_STANDARD.encode([field("username")?.as_bytes(), b":", &password].concat()))
    };
    match field("_authToken") {
        Some(token) => Some(("_authToken", token.clone())),
        None => Some(("_auth", field("_auth").cloned().or_else(joined)?)),
    }
}

/// A project may name neither a registry nor a variable of the user's.
fn literal_logins(text: &str) -> BTreeMap<String, String> {
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.contains("${"));
    lines.flat_map(parse).filter(|(key, _)| key.starts_with("//")).collect()
}

fn parse(text: &str) -> BTreeMap<String, String> {
    let setting = |line: &str| {
        let (key, value) =
            line.split_once('=').filter(|_| !line.trim_start().starts_with(['#', ';']))?;
        let value = value.split(" ;").next()?.split(" #").next()?;
        Some((
            expanded(key.trim().trim_matches('"')),
            expanded(value.trim().trim_matches(['"', '\''])),
        ))
    };
    text.lines().filter_map(setting).collect()
}
