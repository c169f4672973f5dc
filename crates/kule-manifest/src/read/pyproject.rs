//! `pyproject.toml`: the standard tables, and those of Poetry, uv and PDM.

use serde_json::{Value, json};

use super::manifest::{dependency, groups, replacements, scripts};
use super::python_spec::{normalise, requirement};
use crate::document::{describe, entries, items, take_entries, take_field, take_items};
use crate::inventory::Inventory;
use crate::source::Kind;
use crate::text::{clip, noted};

const REQUIREMENTS: [(&str, &str); 6] = [
    ("project.dependencies", ""),
    ("project.optional-dependencies.*", "extra *"),
    ("dependency-groups.*", "*"),
    ("build-system.requires", "build"),
    ("tool.uv.dev-dependencies", "dev"),
    ("tool.pdm.dev-dependencies.*", "*"),
];
const POETRY_TABLES: [(&str, &str); 4] = [
    ("tool.poetry.dependencies", ""),
    ("tool.poetry.dev-dependencies", "dev"),
    ("tool.poetry.group.*.dependencies", "*"),
    ("tool.poetry.requires-plugins", "Poetry plugin"),
];
const INDEXES: [&str; 9] = [
    "tool.poetry.source",
    "tool.pdm.source",
    "tool.uv.index",
    "tool.uv.index-url",
    "tool.uv.extra-index-url",
    "tool.uv.find-links",
    "tool.uv.pip.index-url",
    "tool.uv.pip.extra-index-url",
    "tool.uv.pip.find-links",
];
const SCRIPTS: [&str; 12] = [
    "build-system.build-backend",
    "build-system.backend-path",
    "tool.poetry.build",
    "tool.pdm.build.custom-hook",
    "tool.pdm.build.run-setuptools",
    "tool.pdm.plugins",
    "tool.pdm.scripts.pre_install",
    "tool.pdm.scripts.post_install",
    "tool.hatch.build.hooks",
    "tool.hatch.build.targets.*.hooks",
    "tool.hatch.metadata.hooks",
    "tool.setuptools.cmdclass",
];

pub fn read(document: &mut Value, inventory: &mut Inventory) {
    requirements(document, inventory);
    poetry(document, inventory);
    uv(document, inventory);
    replacements(document, &["tool.pdm.resolution.overrides"], Kind::Override, inventory);
    scripts(document, &SCRIPTS, inventory);
    for path in INDEXES {
        for mut index in take_items(document, path) {
            let url = take_field(&mut index, "url");
            let rest = describe(&index);
            inventory.add_source(
                Kind::Index,
                path,
                url.map(|url| noted(&url, &rest)).unwrap_or(rest),
            );
        }
    }
}

fn requirements(document: &mut Value, inventory: &mut Inventory) {
    for (group, list) in groups(document, &REQUIREMENTS, Value::is_array) {
        for item in items(list) {
            match item.as_str() {
                Some(text) => inventory.add(requirement(text, &group)),
                // Such as an `include-group`.
                None => inventory.add_other("dependency-groups", &json!([group, item])),
            }
        }
    }
}

fn poetry(document: &mut Value, inventory: &mut Inventory) {
    for (group, table) in groups(document, &POETRY_TABLES, Value::is_object) {
        for (name, specs) in entries(table) {
            match package_name(&name).as_str() {
                "python" => inventory.add_other("tool.poetry", &specs),
                name => items(specs)
                    .into_iter()
                    .for_each(|spec| inventory.add(dependency(name, &group, spec))),
            }
        }
    }
}

fn uv(document: &mut Value, inventory: &mut Inventory) {
    for (name, specs) in take_entries(document, "tool.uv.sources") {
        let name = package_name(&name);
        for spec in items(specs) {
            let mut mention = dependency(&name, "", spec);
            if mention.sources.is_empty() {
                mention.sources.push((Kind::Path, "of a workspace member".into()));
            }
            for (kind, place) in mention.sources {
                inventory.add_source(kind, &name, noted(&place, &mention.settings));
            }
        }
    }
    for item in take_items(document, "tool.uv.override-dependencies") {
        let text = describe(&item);
        inventory.add_source(Kind::Override, &requirement(&text, "").name, text);
    }
}

/// Clipped because a list of specs repeats it for each one.
fn package_name(key: &str) -> String {
    clip(&normalise(key))
}
