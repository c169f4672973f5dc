//! `yarn.lock`, classic and berry.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::npm_spec;
use crate::document::{describe, record_list, records};
use crate::inventory::{Inventory, Mention};
use crate::text::clip;

pub fn read(documents: &Value, inventory: &mut Inventory) -> Result<(), String> {
    for document in record_list(documents)? {
        for (patterns, entry) in
            records(document)?.into_iter().filter(|(key, _)| *key != "__metadata")
        {
            let mention = match (entry.get("resolution"), entry.get("resolved")) {
                // Each Yarn would follow its own field, so one could be a decoy for the other.
                (Some(_), Some(_)) => {
                    return Err(format!("both `resolution` and `resolved` are set for {patterns}"));
                }
                (Some(_), None) => berry(entry),
                (None, _) => classic(patterns, entry),
            };
            // Clipped once, since any number of patterns can repeat it.
            let real = clip(&mention.name);
            for pattern in patterns.split(',') {
                inventory.add_alias(&clip(npm_spec::split(pattern.trim()).0), &real);
            }
            inventory.add(mention);
        }
    }
    Ok(())
}

fn classic(patterns: &str, entry: &Value) -> Mention {
    let (name, spec) = npm_spec::split(patterns.split(',').next().unwrap_or(patterns));
    let mut mention = npm_spec::mention(name, spec);
    mention.version = describe(&entry["version"]);
    let resolved = describe(&entry["resolved"]);
    if !resolved.is_empty() {
        // What was asked for only matters where nothing says what it came to.
        mention.sources.clear();
        npm_spec::add_download(&mut mention, &resolved);
    }
    // Old lockfiles have only the checksum that ends the address.
    let in_address = resolved
        .split_once('#')
        .filter(|_| mention.sources.is_empty())
        .map(|(_, checksum)| checksum);
    let checksum = entry["integrity"].as_str().or(in_address).unwrap_or_default();
    mention.checksums.push((String::new(), checksum.to_owned()));
    mention
}

fn berry(entry: &Value) -> Mention {
    let resolution = describe(&entry["resolution"]);
    let (locator, parameters) = resolution.split_once("::").unwrap_or((&resolution, ""));
    let (name, spec) = npm_spec::split(locator);
    let mut mention = npm_spec::mention(name, spec);
    if !spec.starts_with("npm:") {
        mention.version = describe(&entry["version"]);
    }
    if let Some(address) = parameters.split('&').find_map(|pair| pair.strip_prefix("__archiveUrl="))
    {
        npm_spec::add_download(&mut mention, &percent_decode_str(address).decode_utf8_lossy());
    }
    // A patched package has an entry and a checksum of its own, beside the original's.
    let file = if spec.starts_with("patch:") { "patched" } else { "" };
    mention.checksums.push((file.into(), describe(&entry["checksum"])));
    mention
}
