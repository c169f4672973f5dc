//! `package.json`.

use serde_json::Value;

use super::manifest::{groups, replacements, scripts};
use super::npm_spec;
use crate::document::{describe, entries, take_items};
use crate::inventory::Inventory;
use crate::source::Kind;

const DEPENDENCIES: [(&str, &str); 4] = [
    ("dependencies", ""),
    ("devDependencies", "dev"),
    ("optionalDependencies", "optional"),
    ("peerDependencies", "peer"),
];
/// What an install can run unasked, here or where this package is a dependency from git.
const SCRIPTS: [&str; 18] = [
    "scripts.preinstall",
    "scripts.install",
    "scripts.postinstall",
    "scripts.prepublish",
    "scripts.preprepare",
    "scripts.prepare",
    "scripts.postprepare",
    "scripts.prepack",
    "scripts.postpack",
    "scripts.predependencies",
    "scripts.dependencies",
    "scripts.postdependencies",
    "scripts.preuninstall",
    "scripts.uninstall",
    "scripts.postuninstall",
    "scripts.pnpm:devPreinstall",
    "gypfile",
    "dependenciesMeta.*.built",
];
/// Lists of the dependencies whose install scripts may run.
const TRUSTED: [&str; 2] = ["pnpm.onlyBuiltDependencies", "trustedDependencies"];

pub fn read(document: &mut Value, inventory: &mut Inventory) {
    for (group, table) in groups(document, &DEPENDENCIES, Value::is_object) {
        for (name, spec) in entries(table) {
            let mut mention = npm_spec::mention(&name, &describe(&spec));
            mention.group.clone_from(&group);
            inventory.add_alias(&name, &mention.name);
            inventory.add(mention);
        }
    }
    replacements(
        document,
        &["overrides", "resolutions", "pnpm.overrides"],
        Kind::Override,
        inventory,
    );
    replacements(
        document,
        &["patchedDependencies", "pnpm.patchedDependencies"],
        Kind::Patch,
        inventory,
    );
    scripts(document, &SCRIPTS, inventory);
    for path in TRUSTED {
        for name in take_items(document, path) {
            inventory.scripts.insert(describe(&name), format!("allowed by {path}"));
        }
    }
}
