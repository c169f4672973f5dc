//! Maven's mirrors and repositories, and the logins that its settings have for them.
//!
//! A task has the masked `settings.xml`, and Maven reads no second one. So the placeholders in that are the ones to fill.

use std::cmp::Reverse;

use kule_mask::Format;
use roxmltree::{Document, Node};

use super::sources::{path_in, read, variable};
use super::{Settings, key};
use crate::address::Address;

const ENCRYPTED: &str = "its password in your settings.xml is encrypted, which Kule cannot undo; put ${env.NAME} there, and the password in that variable";

impl Settings {
    pub(super) fn read_maven(&mut self) {
        let folder = path_in("MAVEN_USER_HOME", self.home.join(".m2"));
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
                    Some(name) if part == "username" => self.pass_name(name, &host.0),
                    Some(name) => self.pass_token(name, variable(name), &host.0),
                    None if kule_mask::has_placeholder(shown.as_bytes()) => {
                        let Some(mut key) = key(value, &host.0) else { continue };
                        key.placeholder = shown.into();
                        key.obstacle = is_encrypted(value).then(|| ENCRYPTED.into());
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
}

/// Maven decrypts what stands in braces, and takes the rest for a comment. Its shortest result has 44 characters.
fn is_encrypted(password: &str) -> bool {
    let inside = password.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
    inside.is_some_and(|(inside, _)| inside.len() >= 44)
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
