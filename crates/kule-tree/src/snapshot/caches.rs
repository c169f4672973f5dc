//! Build caches that are too big to copy without asking.

use super::manifest::{self, Entry, State, Why};
use crate::{Kind, TreePath};

const BIG: u64 = 2 << 30;

/// Leaves out each big cache that is new to the snapshot, unless `keep` wants it.
pub(super) fn trim(
    entries: &mut [Entry],
    folder: &TreePath,
    keep: &dyn Fn(&TreePath, u64) -> bool,
) {
    for entry in entries.iter_mut().filter(|entry| entry.is(Kind::Folder)) {
        let holds = |name: &str| manifest::find(&entry.children, name.as_bytes()).is_some();
        let path = folder.join(&entry.name);
        if entry.shadows || !holds("CACHEDIR.TAG") {
            trim(&mut entry.children, &path, keep);
            continue;
        }
        // Some tools tag a virtualenv, which nothing rebuilds by itself.
        let bytes = manifest::space(&entry.children, &[]);
        if bytes > BIG && !holds("pyvenv.cfg") && !keep(&path, bytes) {
            entry.state = State::LeftOut(Why::BigCache);
            entry.children.clear();
        }
    }
}
