//! `Cargo.lock`.

use serde_json::Value;

use crate::document::{describe, record_list};
use crate::inventory::{Inventory, Mention};
use crate::source::{Kind, registry_address};

pub fn read(document: &Value, inventory: &mut Inventory) -> Result<(), String> {
    for package in record_list(&document["package"])? {
        let [name, version, source] =
            ["name", "version", "source"].map(|key| describe(&package[key]));
        // The first version of the format kept checksums apart.
        let apart = &document["metadata"][format!("checksum {name} {version} ({source})")];
        let checksum = package.get("checksum").unwrap_or(apart);

        let mut mention = Mention { name, version, ..Mention::default() };
        // Cut to the length of a SHA-256, since many entries could share one long value kept apart.
        let checksum = checksum.as_str().unwrap_or_default().chars().take(64).collect();
        mention.checksums.push((String::new(), checksum));
        match source.split_once('+') {
            Some(("registry" | "sparse", url)) => mention.hosts.push(registry_address(url)),
            Some(("git", url)) => mention.sources.push((Kind::Git, url.into())),
            _ if source.is_empty() => {}
            _ => mention.sources.push((Kind::Url, source)),
        }
        inventory.add(mention);
    }
    Ok(())
}
