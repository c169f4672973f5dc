//! The sources of RubyGems, and Bundler's mirrors and logins.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Settings;
use super::sources::{config_folder, path_in, read, read_yaml};
use crate::address::{Address, split_login};

const GEMRC: &str = "/run/kule/gemrc";
const BUNDLER_CONFIG: &str = "/run/kule/bundler";
/// `bundle config set build.nokogiri …` makes a key that looks like a host.
const BUNDLER_GROUPS: [&str; 5] = ["build", "gem", "ignore_messages", "local", "mirror"];

impl Settings {
    pub(super) fn read_gem(&mut self) {
        let files = [self.home.join(".gemrc"), config_folder(&self.home).join("gem/gemrc")];
        let Some(user) = files.iter().map(|file| read_yaml(file)).find(|user| user.is_object())
        else {
            return;
        };
        let sources = user.get(":sources").or(user.get("sources")).and_then(Value::as_array);
        // Its own parser takes only this form of list.
        let restate =
            |source: &Value| Some(format!("- {}\n", self.registry("gem", source.as_str()?)?));
        let list: String = sources.into_iter().flatten().filter_map(restate).collect();
        if !list.is_empty() {
            self.pass_file(GEMRC, format!("---\n:sources:\n{list}"), &["GEMRC"]);
        }
    }

    pub(super) fn read_bundler(&mut self) {
        let folder = path_in("BUNDLE_USER_HOME", self.home.join(".bundle"));
        let saved = read(&path_in("BUNDLE_USER_CONFIG", folder.join("config")));
        let saved = saved.lines().filter_map(|line| line.split_once(": "));
        let saved =
            saved.map(|(key, value)| (key.into(), value.trim().trim_matches(['"', '\'']).into()));
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let user: BTreeMap<String, String> =
            saved.chain(variables).filter(|(key, _)| key.starts_with("BUNDLE_")).collect();
        let restate = |(key, value): (&String, &String)| {
            Some(format!("{key}: \"{}\"\n", self.bundler_value(key, value)?))
        };
        let text: String = user.iter().filter_map(restate).collect();
        if !text.is_empty() {
            self.pass_file(BUNDLER_CONFIG, format!("---\n{text}"), &["BUNDLE_USER_CONFIG"]);
        }
    }

    /// `None` unless the setting is a mirror, or the login for a host or an address.
    fn bundler_value(&mut self, key: &str, value: &str) -> Option<String> {
        let name =
            key.strip_prefix("BUNDLE_")?.replace("___", "-").replace("__", ".").to_lowercase();
        let (group, rest) = name.split_once('.')?;
        if group == "mirror" && value.contains("://") {
            return self.registry("bundler", value);
        }
        let is_other = (BUNDLER_GROUPS.contains(&group) && !rest.contains('.'))
            || matches!(value, "true" | "false")
            || name.ends_with(".fallback_timeout");
        let host =
            Address::parse(&name).map(|address| address.host.0).or_else(|| name.parse().ok());
        self.login(split_login(value), &host.filter(|_| !is_other)?)
    }
}
