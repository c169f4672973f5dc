//! Maven's mirrors and repositories, and the logins that its settings have for them.
//!
//! A task has the masked `settings.xml`, and Maven reads no second one. So the placeholders in that are the ones to fill.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use kule_mask::Format;
use roxmltree::{Document, Node};

use super::{MIN_TOKEN, Settings, key, read, variable};
use crate::Host;
use crate::address::Address;

impl Settings {
    pub(super) fn read_maven(&mut self, home: &Path) {
        let folder = variable("MAVEN_USER_HOME").map_or_else(|| home.join(".m2"), PathBuf::from);
        let real = read(&folder.join("settings.xml"));
        let masked = kule_mask::mask(Format::Settings, real.as_bytes(), &[]).text;
        let masked = String::from_utf8_lossy(&masked);
        let (Ok(real), Ok(masked)) = (Document::parse(&real), Document::parse(&masked)) else {
            return;
        };
        let mut keys = Vec::new();
        for place in named(real.root(), &["mirror", "repository", "pluginRepository"]) {
            let Some(Address { host, .. }) = field(place, "url").and_then(Address::parse) else {
                continue;
            };
            let [values, shown] =
                [&real, &masked].map(|settings| login(settings, field(place, "id")));
            for ((part, value), (_, shown)) in values.into_iter().zip(shown) {
                match value.strip_prefix("${env.").and_then(|rest| rest.strip_suffix('}')) {
                    Some(variable) => self.pass_variable(variable, part == "username", &host),
                    None if kule_mask::has_placeholder(shown.as_bytes()) => {
                        let Some(mut key) = key(value, &host) else { continue };
                        key.placeholder = shown.into();
                        keys.push(key);
                    }
                    None => {}
                }
            }
            self.hosts.insert(("maven", host));
        }
        // `…-password` is the start of `…-password-2`, and the first that fits is filled.
        keys.sort_by_key(|key| Reverse(key.placeholder.len()));
        self.keys.extend(keys);
    }

    fn pass_variable(&mut self, name: &str, is_user: bool, host: &Host) {
        let Some(value) = variable(name) else { return };
        // The proxy would blank a plain name in all that is downloaded.
        if is_user && value.len() < MIN_TOKEN {
            return self.env.push((name.into(), value));
        }
        let Some(mut key) = key(&value, host) else { return };
        match self.env.iter().find(|(known, _)| known == name) {
            Some((_, placeholder)) => key.placeholder.clone_from(placeholder),
            None => self.env.push((name.into(), key.placeholder.clone())),
        }
        self.keys.push(key);
    }
}

/// A server's user, password and headers, each after the name of its element.
fn login<'a>(settings: &'a Document<'_>, id: Option<&str>) -> Vec<(&'a str, &'a str)> {
    let server = named(settings.root(), &["server"]).find(|server| field(*server, "id") == id);
    let parts =
        server.into_iter().flat_map(|server| named(server, &["username", "password", "value"]));
    parts.map(|part| (part.tag_name().name(), part.text().unwrap_or_default().trim())).collect()
}

fn named<'a, 'text>(top: Node<'a, 'text>, names: &[&str]) -> impl Iterator<Item = Node<'a, 'text>> {
    top.descendants().filter(|node| names.contains(&node.tag_name().name()))
}

fn field<'a>(parent: Node<'a, '_>, name: &str) -> Option<&'a str> {
    Some(parent.children().find(|node| node.tag_name().name() == name)?.text()?.trim())
}
