//! What the readers of manifests share.

use serde_json::Value;

use crate::document::{describe, entries, take, take_entries, take_field};
use crate::inventory::{Inventory, Mention};
use crate::source::Kind;
use crate::text::noted;

/// The keys of a TOML dependency that say where it comes from.
const PLACES: [(&str, Kind); 8] = [
    ("git", Kind::Git),
    ("url", Kind::Url),
    ("path", Kind::Path),
    ("file", Kind::Path),
    ("registry", Kind::Registry),
    ("registry-index", Kind::Registry),
    ("index", Kind::Registry),
    ("source", Kind::Registry),
];

/// Takes the parts at each path, with its group's name, in which `*` stands for the same key as in the path.
pub fn groups(
    document: &mut Value,
    paths: &[(&str, &str)],
    has_shape: fn(&Value) -> bool,
) -> Vec<(String, Value)> {
    let mut groups = Vec::new();
    for (path, group) in paths {
        let parts = take(document, path, has_shape).into_iter();
        groups.extend(parts.map(|part| (group.replace('*', &part.wildcard), part.value)));
    }
    groups
}

/// A dependency as Cargo, Poetry and uv write it: a version, or a table.
pub fn dependency(name: &str, group: &str, mut spec: Value) -> Mention {
    let mut mention = Mention::new(name, group);
    if !spec.is_object() {
        mention.version = describe(&spec);
        return mention;
    }
    mention.version = take_field(&mut spec, "version").unwrap_or_default();
    for (key, kind) in PLACES {
        if let Some(place) = take_field(&mut spec, key) {
            let pins = ["branch", "tag", "rev", "subdirectory"].into_iter();
            let pins: Vec<_> = pins
                .filter_map(|pin| Some(format!("{pin} {}", take_field(&mut spec, pin)?)))
                .collect();
            mention.sources.push((kind, noted(&place, &pins.join(", "))));
        }
    }
    spec.sort_all_objects();
    mention.settings = describe(&spec);
    mention
}

/// Takes the settings that make an install or a build run code.
pub fn scripts(document: &mut Value, paths: &[&str], inventory: &mut Inventory) {
    for path in paths {
        // `build = false` and the like turn a script off.
        for part in take(document, path, |value| *value != false) {
            inventory.scripts.insert(path.replace('*', &part.wildcard), describe(&part.value));
        }
    }
}

/// Takes tables in which each entry swaps or alters a package.
pub fn replacements(document: &mut Value, paths: &[&str], kind: Kind, inventory: &mut Inventory) {
    for path in paths {
        for (name, with) in take_entries(document, path) {
            inventory.add_source(kind, &name, describe(&with));
        }
    }
}

pub fn other_keys(mut document: Value, inventory: &mut Inventory) {
    // Every Python tool keeps its settings under `tool`, so that name alone would say nothing.
    let tools = take_entries(&mut document, "tool")
        .into_iter()
        .map(|(name, value)| (format!("tool.{name}"), value));
    for (key, value) in tools.chain(entries(document)) {
        inventory.add_other(&key, &value);
    }
}
