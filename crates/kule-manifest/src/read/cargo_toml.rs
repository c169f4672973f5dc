//! `Cargo.toml`.

use serde_json::Value;

use super::manifest::{dependency, groups, replacements, scripts};
use crate::document::{describe, entries, take, take_field};
use crate::inventory::Inventory;
use crate::source::Kind;

// Editions before 2024 also accept the spellings with an underscore, and `project` for `package`.
const DEPENDENCIES: [(&str, &str); 11] = [
    ("dependencies", ""),
    ("dev-dependencies", "dev"),
    ("dev_dependencies", "dev"),
    ("build-dependencies", "build"),
    ("build_dependencies", "build"),
    ("target.*.dependencies", "*"),
    ("target.*.dev-dependencies", "dev, *"),
    ("target.*.dev_dependencies", "dev, *"),
    ("target.*.build-dependencies", "build, *"),
    ("target.*.build_dependencies", "build, *"),
    ("workspace.dependencies", "workspace"),
];
const SCRIPTS: [&str; 4] = ["package.build", "project.build", "lib.proc-macro", "lib.proc_macro"];

pub fn read(document: &mut Value, inventory: &mut Inventory) {
    for (group, table) in groups(document, &DEPENDENCIES, Value::is_object) {
        for (name, mut spec) in entries(table) {
            let real = take_field(&mut spec, "package").unwrap_or_else(|| name.clone());
            inventory.add_alias(&name, &real);
            inventory.add(dependency(&real, &group, spec));
        }
    }
    replacements(document, &["patch.*", "replace"], Kind::Override, inventory);
    scripts(document, &SCRIPTS, inventory);
    for path in ["lib.crate-type", "lib.crate_type"] {
        for part in take(document, path, |types| describe(types).contains("proc-macro")) {
            inventory.scripts.insert(path.into(), describe(&part.value));
        }
    }
}
