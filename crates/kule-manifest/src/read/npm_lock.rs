//! `package-lock.json` and `npm-shrinkwrap.json`.

use serde_json::Value;

use super::npm_spec;
use crate::document::{describe, records};
use crate::inventory::Inventory;
use crate::source::Kind;

/// Version 2 holds both layouts, and which one counts depends on the npm that reads it.
pub fn read(document: &Value, inventory: &mut Inventory) -> Result<(), String> {
    for (path, entry) in records(&document["packages"])? {
        match path.rsplit_once("node_modules/") {
            Some((_, name)) => installed(name, entry, inventory),
            None => own_folder(path, entry, inventory),
        }
    }
    nested(document, inventory)
}

fn nested(parent: &Value, inventory: &mut Inventory) -> Result<(), String> {
    for (name, entry) in records(&parent["dependencies"])? {
        installed(name, entry, inventory);
        nested(entry, inventory)?;
    }
    Ok(())
}

fn installed(name: &str, entry: &Value, inventory: &mut Inventory) {
    let mut mention =
        npm_spec::mention(entry["name"].as_str().unwrap_or(name), &describe(&entry["version"]));
    let resolved = describe(&entry["resolved"]);
    if entry["link"] == true {
        mention.sources.push((Kind::Path, resolved));
    } else {
        npm_spec::add_download(&mut mention, &resolved);
    }
    mention.checksums.push((String::new(), describe(&entry["integrity"])));
    mention.has_script = entry["hasInstallScript"] == true;
    inventory.add_alias(name, &mention.name);
    inventory.add(mention);
}

/// The project itself, or the target of a link.
fn own_folder(path: &str, entry: &Value, inventory: &mut Inventory) {
    if entry["hasInstallScript"] == true {
        let label =
            if path.is_empty() { "this project".into() } else { format!("the folder {path}") };
        inventory.scripts.insert(label, String::new());
    }
}
