//! `pnpm-lock.yaml`, from version 5 of the format on.

use serde_json::Value;

use super::npm_spec;
use crate::document::{describe, record_list, records};
use crate::inventory::{Inventory, Mention};
use crate::source::Kind;
use crate::text::noted;

pub fn read(documents: &Value, inventory: &mut Inventory) -> Result<(), String> {
    for document in record_list(documents)? {
        for (key, entry) in records(&document["packages"])? {
            inventory.add(package(key, entry));
        }
        // Before version 9, a project without a workspace lists its dependencies at the top.
        redirections(document, inventory);
        for table in ["importers", "packages", "snapshots"] {
            records(&document[table])?.iter().for_each(|(_, entry)| redirections(entry, inventory));
        }
        for (table, kind) in [("overrides", Kind::Override), ("patchedDependencies", Kind::Patch)] {
            for (name, with) in document[table].as_object().into_iter().flatten() {
                inventory.add_source(kind, name, describe(with));
            }
        }
        if let Some(checksum) = document.get("pnpmfileChecksum") {
            inventory.scripts.insert("the pnpmfile".into(), describe(checksum));
        }
    }
    Ok(())
}

fn package(key: &str, entry: &Value) -> Mention {
    let (name, spec) = split_key(key);
    let mut mention = Mention::new(entry["name"].as_str().unwrap_or(name), "");
    let pointed_to = npm_spec::place(spec);
    mention.version = entry["version"]
        .as_str()
        .unwrap_or(if pointed_to.is_some() { "" } else { spec })
        .to_owned();

    let resolution = &entry["resolution"];
    npm_spec::add_download(&mut mention, &describe(&resolution["tarball"]));
    if let Some(repository) = resolution["repo"].as_str() {
        mention.sources.push((Kind::Git, noted(repository, &describe(&resolution["commit"]))));
    }
    if let Some(folder) = resolution["directory"].as_str() {
        mention.sources.push((Kind::Path, folder.into()));
    }
    if mention.sources.is_empty() {
        mention.sources.extend(pointed_to);
    }
    mention.checksums.push((String::new(), describe(&resolution["integrity"])));
    mention.has_script = entry["requiresBuild"] == true;
    mention
}

/// Links and aliases, which show only where a package is depended on.
fn redirections(dependent: &Value, inventory: &mut Inventory) {
    let tables = ["dependencies", "devDependencies", "optionalDependencies"];
    for (name, value) in tables.iter().filter_map(|table| dependent[table].as_object()).flatten() {
        let target = describe(value.get("version").unwrap_or(value));
        if let Some(path) = target.strip_prefix("link:") {
            inventory.add_source(Kind::Path, name, path.into());
            continue;
        }
        let (real, spec) = split_key(&target);
        // In version 5, `1.0.0_peer@2.0.0` is a version and not a name.
        let is_version =
            real.split_once('.').is_some_and(|(major, _)| major.parse::<u64>().is_ok());
        let is_package = !spec.is_empty() && !is_version && !real.contains(':');
        if is_package
            && (target.starts_with(['/', '@']) || !real.contains('/'))
            && !spec.contains('/')
        {
            inventory.add_alias(name, real);
        }
    }
}

/// The name and spec in `/name/1.0.0_peers` (version 5), `/name@1.0.0(peers)` (6) or `name@1.0.0(peers)` (9).
fn split_key(key: &str) -> (&str, &str) {
    let key = key.split('(').next().unwrap_or(key);
    let Some(key) = key.strip_prefix('/') else { return npm_spec::split(key) };
    match key.rsplit_once('/').filter(|(name, _)| !name.starts_with('@') || name.contains('/')) {
        Some((name, version)) => (name, version.split('_').next().unwrap_or(version)),
        None => npm_spec::split(key),
    }
}
