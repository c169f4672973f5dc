//! What one side of a change says, whatever its format.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::source::{Kind, Source};

#[derive(Default)]
pub struct Inventory {
    pub packages: BTreeMap<String, Package>,
    pub sources: BTreeSet<Source>,
    /// What each install script runs, by the setting that names it.
    pub scripts: BTreeMap<String, String>,
    /// The content of each key of a manifest that none of the above accounts for.
    pub other_keys: BTreeMap<String, String>,
}

/// Every mention of one package.
#[derive(Default)]
pub struct Package {
    /// Versions or ranges. The empty one stands for a mention without either.
    pub versions: BTreeMap<String, Checksums>,
    pub hosts: BTreeSet<String>,
    /// The versions that have an install script.
    pub scripted: BTreeSet<String>,
    /// A manifest's group (empty for the main one) and settings such as features, for each mention.
    pub uses: BTreeSet<(String, String)>,
}

/// By file name, which is empty where a version is one download.
pub type Checksums = BTreeMap<String, BTreeSet<String>>;

/// One mention of a package, as a reader fills it in.
#[derive(Default)]
pub struct Mention {
    pub name: String,
    pub version: String,
    pub group: String,
    pub settings: String,
    pub sources: Vec<(Kind, String)>,
    pub hosts: Vec<String>,
    /// File names and their checksums.
    pub checksums: Vec<(String, String)>,
    pub has_script: bool,
}

impl Mention {
    pub fn new(name: &str, group: &str) -> Self {
        Self { name: name.to_owned(), group: group.to_owned(), ..Self::default() }
    }
}

impl Inventory {
    pub fn add(&mut self, mention: Mention) {
        for (kind, place) in mention.sources {
            self.add_source(kind, &mention.name, place);
        }
        let package = self.packages.entry(mention.name).or_default();
        package.hosts.extend(mention.hosts);
        package.uses.insert((mention.group, mention.settings));
        if mention.has_script {
            package.scripted.insert(mention.version.clone());
        }
        let checksums = package.versions.entry(mention.version).or_default();
        for (file, checksum) in
            mention.checksums.into_iter().filter(|(_, checksum)| !checksum.is_empty())
        {
            checksums.entry(file).or_default().insert(checksum);
        }
    }

    pub fn add_source(&mut self, kind: Kind, subject: &str, place: String) {
        self.sources.insert(Source { kind, subject: subject.to_owned(), place });
    }

    pub fn add_other(&mut self, key: &str, value: &Value) {
        // Kept as text because order can matter, as it does in `exports`.
        self.other_keys.entry(key.to_owned()).or_default().push_str(&value.to_string());
    }

    /// Notes that the name `used` installs the package `real`, if the two differ.
    pub fn add_alias(&mut self, used: &str, real: &str) {
        if used != real {
            self.add_source(Kind::Alias, used, real.to_owned());
        }
    }
}
