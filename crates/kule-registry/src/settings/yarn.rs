//! `.yarnrc.yml`, of Yarn 2 and later.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kule_policy::HostName;
use serde_json::{Map, Value};

use super::Settings;
use super::sources::{expanded, read_yaml, references, variable};
use crate::address::Address;

/// Yarn reads this in every folder above a project, and merges it with the task's masked copy of the user's.
const FILE: &str = "/.yarnrc.yml";
const SERVER: &str = "npmRegistryServer";
const TOKEN: &str = "npmAuthToken";
const IDENT: &str = "npmAuthIdent";

impl Settings {
    pub(super) fn read_yarn(&mut self) {
        let mut user =
            read_yaml(&self.home.join(".yarnrc.yml")).as_object().cloned().unwrap_or_default();
        for (key, name) in [
            (SERVER, "YARN_NPM_REGISTRY_SERVER"),
            (TOKEN, "YARN_NPM_AUTH_TOKEN"),
            (IDENT, "YARN_NPM_AUTH_IDENT"),
        ] {
            user.extend(variable(name).map(|_| (key.into(), format!("${{{name}}}").into())));
        }
        let user = Value::Object(user);
        let mut restated = self.yarn_entry(&user, None);
        for table in ["npmScopes", "npmRegistries"] {
            let mut entries = Map::new();
            for (name, entry) in user[table].as_object().into_iter().flatten() {
                let inherited =
                    if table == "npmScopes" { user[SERVER].as_str() } else { Some(&**name) };
                entries.insert(name.clone(), self.yarn_entry(entry, inherited).into());
            }
            restated.extend((!entries.is_empty()).then(|| (table.into(), entries.into())));
        }
        if !restated.is_empty() {
            self.pass_file(FILE, Value::from(restated).to_string(), &[]);
        }
    }

    /// Restates one table's address and login. Without an address of its own, its login is for `inherited`.
    fn yarn_entry(&mut self, entry: &Value, inherited: Option<&str>) -> Map<String, Value> {
        let (mut restated, own) = (Map::new(), entry[SERVER].as_str());
        if let Some(text) = own {
            restated.extend(
                self.registry("yarn", &expanded(text))
                    .map(|address| (SERVER.into(), address.into())),
            );
            self.pass_address_variables(text);
        }
        let host = own.or(inherited).and_then(host_of);
        for field in [TOKEN, IDENT] {
            let Some(text) = entry[field].as_str() else { continue };
            self.pass_login_variables(field, text, host.as_ref());
            let placeholder = host
                .as_ref()
                .and_then(|host| self.placeholder(&as_sent(field, expanded(text)), host));
            restated.extend(placeholder.map(|placeholder| (field.into(), placeholder.into())));
        }
        restated.extend(
            entry.get("npmAlwaysAuth").map(|always| ("npmAlwaysAuth".into(), always.clone())),
        );
        restated
    }

    /// A line that refers to a variable stays in the masked copy, and Yarn does not start unless that is set.
    fn pass_login_variables(&mut self, field: &str, text: &str, host: Option<&HostName>) {
        for reference in references(text) {
            let name = reference.name;
            match host {
                Some(host) if reference.after.starts_with(':') => self.pass_name(name, host),
                Some(host) if variable(name) == Some(expanded(text)) => {
                    self.pass_token(name, variable(name).map(|value| as_sent(field, value)), host)
                }
                Some(host) => self.pass_token(name, variable(name), host),
                // It goes first, so that a placeholder for another host counts.
                None => self.env.insert(0, (name.into(), String::new())),
            }
        }
    }

    /// The same for an address. If it has a login, only a variable that holds all of it is passed.
    fn pass_address_variables(&mut self, text: &str) {
        let has_login =
            Address::parse(&expanded(text)).is_none_or(|address| address.login.is_some());
        for name in references(text).map(|reference| reference.name) {
            let value = variable(name).and_then(|value| {
                if has_login { self.registry("yarn", &value) } else { Some(value) }
            });
            self.env.extend(value.map(|value| (name.into(), value)));
        }
    }
}

/// A key of `npmRegistries` may leave out the scheme.
fn host_of(address: &str) -> Option<HostName> {
    let address = expanded(address);
    let whole = if address.starts_with("//") { format!("https:{address}") } else { address };
    Some(Address::parse(&whole)?.host.0)
}

/// Yarn encodes a login that has a colon, which its placeholder has not.
fn as_sent(field: &str, value: String) -> String {
    if field == IDENT && value.contains(':') { BASE64_STANDARD.encode(value) } else { value }
}
