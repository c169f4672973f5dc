//! The changes to a built-in agent's settings that let it run in a task. Only the task's copy gets them.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Server;

/// `{workspace}` is filled in. A value of `{method}` becomes the way to sign in, or is left out.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// One of the profile's protected files, in JSON or TOML.
    pub file: String,
    /// These overrule the user's.
    forced: Map<String, Value>,
    #[serde(default)]
    usual: Map<String, Value>,
    /// Like `usual`, if the user has `key` and no login.
    #[serde(default)]
    with_key: Map<String, Value>,
    pub key: String,
    /// Where the agent itself looks for that key.
    #[serde(default)]
    pub key_files: Vec<KeyFile>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyFile {
    pub file: String,
    /// Into JSON. With none, it is a `.env` file.
    pub pointer: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub workspace: &'a str,
    pub method: Option<&'a str>,
    /// A way to sign in that would not work, if the user's settings name it.
    pub unusable: Option<&'a str>,
    pub by_key: bool,
    /// MCP servers to add, and the key that they go under.
    pub servers: Option<(&'a str, &'a [Server])>,
    /// A key, and the rules to add to the user's own text there.
    pub rules: Option<(&'a str, &'a str)>,
}

impl Settings {
    /// `None` if the user's text does not parse. The agent then says so, as it would outside.
    pub fn applied_to(&self, text: &[u8], given: Circumstances<'_>) -> Option<Vec<u8>> {
        let (text, is_toml) = (str::from_utf8(text).ok()?, self.file.ends_with(".toml"));
        let mut all = match text.trim_start_matches('\u{feff}') {
            text if text.trim().is_empty() => Map::new(),
            text if is_toml => toml::from_str(text).ok()?,
            text => {
                serde_json::from_reader(json_comments::StripComments::new(text.as_bytes())).ok()?
            }
        };
        // A masked variable would hide the placeholder that the proxy fills.
        if let Some(Value::Object(env)) = all.get_mut("env") {
            env.retain(|_, value| {
                !value.as_str().is_some_and(|value| value.starts_with("kule-masked-"))
            });
        }
        merge(&mut all, &self.forced, true, given);
        merge(&mut all, &self.usual, false, given);
        if given.by_key {
            merge(&mut all, &self.with_key, false, given);
        }
        if let Some((key, servers)) = given.servers
            && let Value::Object(own) = all.entry(key).or_insert_with(|| Map::new().into())
        {
            own.extend(Server::table(servers));
        }
        if let Some((key, rules)) = given.rules {
            let own = all.get(key).and_then(Value::as_str).unwrap_or_default();
            all.insert(key.into(), format!("{own}\n\n{rules}").trim_start().into());
        }
        if is_toml {
            toml::to_string(&all).ok().map(Into::into)
        } else {
            serde_json::to_vec_pretty(&all).ok()
        }
    }
}

fn merge(
    all: &mut Map<String, Value>,
    changes: &Map<String, Value>,
    is_forced: bool,
    given: Circumstances<'_>,
) {
    for (key, value) in changes {
        let key = key.replace("{workspace}", given.workspace);
        let value = match value {
            Value::Object(inner) => {
                if let Value::Object(own) = all.entry(key).or_insert_with(|| Map::new().into()) {
                    merge(own, inner, is_forced, given);
                }
                continue;
            }
            value if value == "{method}" => {
                if all.get(&key).and_then(Value::as_str) == given.unusable {
                    all.remove(&key);
                }
                let Some(method) = given.method else { continue };
                method.into()
            }
            value => value.clone(),
        };
        if is_forced || !all.contains_key(&key) {
            all.insert(key, value);
        }
    }
}
