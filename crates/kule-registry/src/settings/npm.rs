//! `.npmrc`, which pnpm and Yarn 1 read too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Settings, read, variable};
use crate::address::Address;

const FILE: &str = "/run/kule/npmrc";

impl Settings {
    pub(super) fn read_npm(&mut self, home: &Path) {
        // Under `npm run`, the lower-case names hold the project's settings.
        let own = |name: &str| {
            variable(&name.to_uppercase())
                .or_else(|| variable(name).filter(|_| variable("npm_lifecycle_event").is_none()))
        };
        let mut user = parse(&read(
            &own("npm_config_userconfig").map_or_else(|| home.join(".npmrc"), PathBuf::from),
        ));
        user.extend(own("npm_config_registry").map(|registry| ("registry".into(), registry)));
        let mut lines = Vec::new();
        for (key, value) in user.iter().filter(|(key, _)| {
            *key == "registry" || (key.starts_with('@') && key.ends_with(":registry"))
        }) {
            let Some((address, restated)) =
                Address::parse(value).zip(self.registry("npm", value, home))
            else {
                continue;
            };
            lines.push(format!("{key}={restated}"));
            // Logins are keyed by address, without the scheme.
            let place = format!("//{}/", address.rest.trim_end_matches('/'));
            let scopes =
                user.keys().filter_map(|key| key.rsplit_once(':')).map(|(scope, _)| scope).filter(
                    |scope| {
                        scope.starts_with("//")
                            && place.starts_with(&format!("{}/", scope.trim_end_matches('/')))
                    },
                );
            for scope in scopes.collect::<std::collections::BTreeSet<_>>() {
                let login = login(|field| user.get(&format!("{scope}:{field}")).cloned());
                lines.extend(login.and_then(|(field, token)| {
                    Some(format!("{scope}:{field}={}", self.placeholder(&token, &address.host)?))
                }));
            }
        }
        if !lines.is_empty() {
            self.files.push((FILE, lines.join("\n") + "\n"));
            self.env.push(("NPM_CONFIG_GLOBALCONFIG".into(), FILE.into()));
        }
    }
}

/// The field that sends a login as it is in a header, and its value.
fn login(field: impl Fn(&str) -> Option<String>) -> Option<(&'static str, String)> {
    let joined = || {
        Some(
            BASE64_STANDARD.encode(
                [
                    format!("{}:", field("username")?).into_bytes(),
                    BASE64_STANDARD.decode(field("_password")?).ok()?,
                ]
                .concat(),
            ),
        )
    };
    field("_authToken")
        .map(|token| ("_authToken", token))
        .or_else(|| Some(("_auth", field("_auth").or_else(joined)?)))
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

/// With each `${NAME}` filled in.
fn expanded(text: &str) -> String {
    let mut pieces = text.split("${");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let (name, rest) = piece.split_once('}').unwrap_or(("", piece));
        done + &variable(name.trim_end_matches('?')).unwrap_or_default() + rest
    })
}
