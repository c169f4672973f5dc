//! What differs between two inventories.

use std::collections::{BTreeMap, BTreeSet};

use crate::inventory::{Checksums, Inventory, Package};
use crate::layout::{Findings, Topic};
use crate::text::{clip, noted};

pub fn findings(old: &Inventory, new: &Inventory) -> Findings {
    let mut found = Findings::default();
    scripts(old, new, &mut found);
    sources(old, new, &mut found);
    hosts(old, new, &mut found);

    let absent = Package::default();
    for name in keys_of_either(&old.packages, &new.packages) {
        let [old, new] = [old, new].map(|side| side.packages.get(name).unwrap_or(&absent));
        let name = clip(name);
        versions(&name, old, new, &mut found);
        package_scripts(&name, old, new, &mut found);
        for (version, after) in &new.versions {
            if let Some(topic) =
                old.versions.get(version).and_then(|before| checksums(before, after))
            {
                found.add(topic, format!("{name} {version}"));
            }
        }
        if !old.uses.is_empty() && !new.uses.is_empty() && old.uses != new.uses {
            found.add(Topic::Settings, name);
        }
    }

    for key in keys_of_either(&old.other_keys, &new.other_keys) {
        if old.other_keys.get(key) != new.other_keys.get(key) {
            found.add(Topic::OtherKey, key);
        }
    }
    found
}

fn scripts(old: &Inventory, new: &Inventory, found: &mut Findings) {
    for name in keys_of_either(&old.scripts, &new.scripts) {
        match (old.scripts.get(name), new.scripts.get(name)) {
            (None, Some(runs)) => found.add(Topic::NewScript, noted(name, runs)),
            (Some(ran), Some(runs)) if ran != runs => {
                found.add(Topic::ChangedScript, noted(name, runs))
            }
            (Some(_), None) => found.add(Topic::RemovedScript, name),
            _ => {}
        }
    }
}

fn package_scripts(name: &str, old: &Package, new: &Package, found: &mut Findings) {
    // A lockfile does not hold the script, so another version may run anything.
    let topic = if old.scripted.is_empty() { Topic::NewScript } else { Topic::BumpedScript };
    for version in new.scripted.difference(&old.scripted) {
        found.add(topic, format!("{name} {version}"));
    }
}

fn sources(old: &Inventory, new: &Inventory, found: &mut Findings) {
    let mut replaced = BTreeSet::new();
    for source in new.sources.difference(&old.sources) {
        replaced.insert((source.kind, &source.subject));
        found.add(Topic::NewSource, source.to_string());
    }
    for source in old.sources.difference(&new.sources) {
        let went_with_package = old.packages.contains_key(&source.subject)
            && !new.packages.contains_key(&source.subject);
        if !went_with_package && !replaced.contains(&(source.kind, &source.subject)) {
            found.add(Topic::RemovedSource, source.to_string());
        }
    }
}

fn hosts(old: &Inventory, new: &Inventory, found: &mut Findings) {
    let known: BTreeSet<_> = old.packages.values().flat_map(|package| &package.hosts).collect();
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for (name, package) in &new.packages {
        let name_shown = clip(name);
        let unknown: Vec<_> = package.hosts.iter().filter(|host| !known.contains(host)).collect();
        // A move between two known registries is how dependency confusion looks.
        if unknown.is_empty()
            && old.packages.get(name).is_some_and(|old| old.hosts != package.hosts)
        {
            let now: Vec<_> = package.hosts.iter().map(String::as_str).collect();
            let now = if now.is_empty() { "no host named".into() } else { now.join(", ") };
            found.add(Topic::Moved, noted(&name_shown, &format!("now {now}")));
        }
        for host in unknown {
            users.entry(host).or_default().push(name_shown.clone());
        }
    }
    for (host, names) in users {
        let users = match names.as_slice() {
            [name] => format!("for {name}"),
            _ => format!("for {} packages", names.len()),
        };
        found.add(Topic::NewHost, noted(host, &users));
    }
}

fn versions(name: &str, old: &Package, new: &Package, found: &mut Findings) {
    let entry = |package: &Package, versions: &str| {
        let group = package.uses.first().map_or("", |(group, _)| group);
        noted(&format!("{name} {versions}"), group)
    };
    match (versions_only_in(old, new), versions_only_in(new, old)) {
        (None, None) => {}
        (None, Some(added)) => found.add(Topic::Added, entry(new, &added)),
        (Some(removed), None) => found.add(Topic::Removed, entry(old, &removed)),
        (Some(from), Some(to)) => {
            let [from, to] =
                [&from, &to].map(|side| if side.is_empty() { "unversioned" } else { side });
            found.add(Topic::Bumped, format!("{name} {from} to {to}"));
        }
    }
}

fn versions_only_in(this: &Package, other: &Package) -> Option<String> {
    let mut versions: Vec<_> = this.versions.keys().map(String::as_str).collect();
    // Lockfiles mention a link or a git package both with and without its version.
    if versions.len() > 1 {
        versions.retain(|version| !version.is_empty());
    }
    versions.retain(|version| !other.versions.contains_key(*version));
    (!versions.is_empty()).then(|| versions.join(" and "))
}

/// The worst that happened to the checksums of one version.
fn checksums(old: &Checksums, new: &Checksums) -> Option<Topic> {
    if old.is_empty() {
        None
    } else if new
        .iter()
        .any(|(file, sums)| old.get(file).is_some_and(|known| !sums.is_subset(known)))
    {
        Some(Topic::ChangedChecksum)
    } else if new.is_empty() {
        Some(Topic::RemovedChecksum)
    } else {
        new.keys().any(|file| !old.contains_key(file)).then_some(Topic::NewFile)
    }
}

fn keys_of_either<'a, V>(
    old: &'a BTreeMap<String, V>,
    new: &'a BTreeMap<String, V>,
) -> BTreeSet<&'a String> {
    old.keys().chain(new.keys()).collect()
}
