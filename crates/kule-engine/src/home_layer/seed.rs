//! Giving a task's home masked copies of the user's settings, and keeping them up to date.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use kule_tools::{Kit, Setting};
use kule_tree::{Change, Clash, Edit, Hash, Node, Overrides, TreePath};

use crate::Result;
use crate::copy::Held;
use crate::store::Durability;

enum Seed<'a> {
    Setting(&'a Setting),
    /// The sandbox makes it itself. It is in the base so that it is no change.
    Link(&'a Path),
}

impl Held<'_> {
    /// This is held in one of the task's homes. A file that both sides have changed is merged, or else left to the task.
    pub fn seed(&self, kit: &Kit) -> Result<()> {
        let seeds = seeds(kit);
        let (stamp, stamp_file) = (stamp(&seeds)?, self.file_of_area("seeded"));
        if fs::read(&stamp_file).is_ok_and(|old| old == stamp.0) {
            return Ok(());
        }
        let (blobs, store) = (&self.engine.home.blobs, &self.engine.store);
        let mut base = store.base(self.base_id()?)?;
        let mut wanted = Overrides::new();
        for (path, seed) in seeds {
            let node = match seed {
                Seed::Setting(setting) => {
                    let Some((text, found)) = setting.masked().zip(setting.real.metadata().ok())
                    else {
                        continue;
                    };
                    blobs.put_file(&text, found.mode() & 0o777)?
                }
                Seed::Link(target) => {
                    Node::Symlink { target: target.as_os_str().as_encoded_bytes().into() }
                }
            };
            wanted.extend(
                path.ancestors().map(|folder| (folder, Some(Node::Folder { mode: 0o755 }))),
            );
            wanted.insert(path, Some(node));
        }
        let change = |(path, after): (TreePath, Option<Node>)| Change {
            before: base.overrides.get(&path).cloned().flatten(),
            path,
            after,
        };
        let mut changes: Vec<Change> = wanted.into_iter().map(change).collect();
        changes.retain(|change| change.before != change.after);
        let edits =
            |changes: &[Change]| changes.iter().cloned().map(Edit::from).collect::<Vec<_>>();
        let pen = self.pen()?;
        let mut fit = pen.fit(&edits(&changes), Clash::Merge)?;
        let is_whole = fit.conflicts.is_empty();
        if !is_whole {
            changes.retain(|change| {
                fit.conflicts.iter().all(|found| !change.path.starts_with(&found.path))
            });
            fit = pen.fit(&edits(&changes), Clash::Merge)?;
        }
        pen.write(fit.edits)?;
        base.take_in(&changes);
        store.transaction(Durability::Relaxed, || self.set_base(&base))?;
        let _ = fs::remove_file(&stamp_file);
        // What was left to the task is tried again, since the task may give it up.
        if is_whole {
            fs::write(stamp_file, stamp.0)?;
        }
        Ok(())
    }
}

fn seeds(kit: &Kit) -> Vec<(TreePath, Seed<'_>)> {
    let in_home = |path: &Path| {
        TreePath::new(path.strip_prefix(&kit.validator.home).ok()?.as_os_str().as_encoded_bytes())
    };
    let settings = kit.own_settings().map(|setting| (&setting.path, Seed::Setting(setting)));
    let links = kit.links.iter().map(|(name, target)| (name, Seed::Link(target)));
    settings.chain(links).filter_map(|(path, seed)| Some((in_home(path)?, seed))).collect()
}

/// Differs if any seed does, without reading one.
fn stamp(seeds: &[(TreePath, Seed<'_>)]) -> std::io::Result<Hash> {
    let describe = |(path, seed): &(TreePath, Seed<'_>)| match seed {
        Seed::Setting(setting) => {
            let times = setting
                .real
                .metadata()
                .ok()
                .map(|found| (found.ino(), found.len(), found.ctime(), found.ctime_nsec()));
            format!("{path} {times:?}")
        }
        Seed::Link(target) => format!("{path} {target:?}"),
    };
    Hash::of_value(&seeds.iter().map(describe).collect::<Vec<_>>())
}
