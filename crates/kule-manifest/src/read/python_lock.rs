//! `uv.lock` and `poetry.lock`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::python_spec::normalise;
use crate::document::{describe, record_list, take_field};
use crate::inventory::{Inventory, Mention};
use crate::source::{Kind, Url, registry_address};
use crate::text::noted;

const UV_PLACES: [(&str, Kind); 6] = [
    ("git", Kind::Git),
    ("url", Kind::Url),
    ("path", Kind::Path),
    ("directory", Kind::Path),
    ("editable", Kind::Path),
    ("virtual", Kind::Path),
];

pub fn read_uv(document: &Value, inventory: &mut Inventory) -> Result<(), String> {
    for package in record_list(&document["package"])? {
        let mut mention = named(package);
        let source = &package["source"];
        for (key, kind) in UV_PLACES {
            // The project itself is no source.
            if let Some(place) = source[key].as_str().filter(|place| *place != ".") {
                mention.sources.push((kind, noted(place, &describe(&source["subdirectory"]))));
            }
        }
        mention.hosts.extend(source["registry"].as_str().map(registry_address));
        for file in record_list(&package["wheels"])?.into_iter().chain(package.get("sdist")) {
            let address = ["url", "path", "filename"]
                .iter()
                .find_map(|key| file[key].as_str())
                .unwrap_or_default();
            if file["url"] != source["url"] {
                mention.hosts.extend(Url::split(address).map(|url| url.origin()));
            }
            let file_name = address.rsplit('/').next().unwrap_or(address);
            mention.checksums.push((file_name.into(), describe(&file["hash"])));
        }
        inventory.add(mention);
    }
    for entry in record_list(&document["manifest"]["overrides"])? {
        let mut with = entry.clone();
        let name = take_field(&mut with, "name").unwrap_or_default();
        inventory.add_source(Kind::Override, &name, describe(&with));
    }
    Ok(())
}

pub fn read_poetry(document: &Value, inventory: &mut Inventory) -> Result<(), String> {
    // Before version 2 of the format, files were listed apart. Each list is used once, however often its name recurs.
    let lists = document["metadata"]["files"].as_object().into_iter().flatten();
    let mut apart: BTreeMap<_, _> = lists.map(|(name, files)| (normalise(name), files)).collect();
    for package in record_list(&document["package"])? {
        let mut mention = named(package);
        let source = &package["source"];
        let [url, commit] = ["url", "resolved_reference"].map(|key| describe(&source[key]));
        match source["type"].as_str() {
            _ if url.is_empty() => {}
            Some("legacy") => mention.hosts.push(registry_address(&url)),
            Some("git") => mention.sources.push((Kind::Git, noted(&url, &commit))),
            Some("directory" | "file") => mention.sources.push((Kind::Path, url)),
            _ => mention.sources.push((Kind::Url, url)),
        }
        for file in record_list(
            package.get("files").or_else(|| apart.remove(&mention.name)).unwrap_or(&Value::Null),
        )? {
            mention.checksums.push((describe(&file["file"]), describe(&file["hash"])));
        }
        inventory.add(mention);
    }
    Ok(())
}

fn named(package: &Value) -> Mention {
    Mention {
        version: describe(&package["version"]),
        ..Mention::new(&normalise(&describe(&package["name"])), "")
    }
}
