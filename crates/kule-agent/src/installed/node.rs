//! What a Node program loads from outside its own file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

/// The package that `program` belongs to, and the folders where Node finds its dependencies.
pub fn package_folders(program: &Path) -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::new();
    let mut seen = BTreeSet::new();
    let mut queue = Vec::from_iter(package_of(program));
    while let Some(package) = queue.pop() {
        if !seen.insert(package.clone()) {
            continue;
        }
        for name in Manifest::read(&package).unwrap_or_default().dependencies() {
            // A missing one is optional, or the agent will name it when it starts.
            if let Some((modules, dependency)) = resolve(&package, name) {
                // The whole folder: it holds pnpm's links, and saves a mount for each package.
                folders.insert(modules);
                queue.push(dependency);
            }
        }
        folders.insert(package);
    }
    // pnpm's store for one install takes the place of a hundred folders inside it.
    let store =
        |folder: &Path| folder.ancestors().find(|a| a.ends_with(".pnpm")).map(Path::to_owned);
    folders.into_iter().map(|folder| store(&folder).unwrap_or(folder)).collect()
}

pub fn version(program: &Path) -> Option<String> {
    Manifest::read(&package_of(program)?)?.version
}

/// The `lib` folder of a Node that is not one self-contained file, such as conda's.
pub fn shared_libraries(interpreter: &Path) -> Option<PathBuf> {
    let lib = interpreter.parent()?.parent()?.join("lib");
    let is_node = interpreter.ends_with("node");
    let is_libnode =
        |entry: fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b"libnode.");
    (is_node && fs::read_dir(&lib).ok()?.flatten().any(is_libnode))
        .then(|| lib.canonicalize().ok())?
}

/// Only a package that lists `program` counts, or a stray `~/package.json` would open the home.
fn package_of(program: &Path) -> Option<PathBuf> {
    let lists_program = |folder: &&Path| {
        let is_program =
            |bin: &str| folder.join(bin).canonicalize().is_ok_and(|bin| bin == program);
        Manifest::read(folder).is_some_and(|manifest| manifest.bins().into_iter().any(is_program))
    };
    program.ancestors().skip(1).find(lists_program).map(Path::to_owned)
}

/// Looks `name` up as Node does. Gives the `node_modules` folder and the package, both canonical.
fn resolve(package: &Path, name: &str) -> Option<(PathBuf, PathBuf)> {
    package.ancestors().map(|folder| folder.join("node_modules")).find_map(|modules| {
        let dependency = modules.join(name).canonicalize().ok()?;
        dependency
            .join("package.json")
            .is_file()
            .then_some((modules.canonicalize().ok()?, dependency))
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    version: Option<String>,
    bin: Value,
    dependencies: BTreeMap<String, IgnoredAny>,
    optional_dependencies: BTreeMap<String, IgnoredAny>,
    peer_dependencies: BTreeMap<String, IgnoredAny>,
}

impl Manifest {
    fn read(package: &Path) -> Option<Manifest> {
        serde_json::from_slice(&fs::read(package.join("package.json")).ok()?).ok()
    }

    fn bins(&self) -> Vec<&str> {
        match &self.bin {
            Value::Object(named) => named.values().filter_map(Value::as_str).collect(),
            single => single.as_str().into_iter().collect(),
        }
    }

    /// A name that is really a path could point anywhere, so it is left out.
    fn dependencies(&self) -> impl Iterator<Item = &String> {
        [&self.dependencies, &self.optional_dependencies, &self.peer_dependencies]
            .into_iter()
            .flat_map(BTreeMap::keys)
            .filter(|name| name.split('/').all(|part| !matches!(part, "" | "." | "..")))
    }
}
