//! What git has staged for a file of the workspace.

use std::collections::{BTreeSet, HashMap};
use std::io;

use bstr::ByteSlice;
use gix::index::State;
use gix::index::entry::Flags;
use kule_tree::{TreePath, View};
use parking_lot::Mutex;

use crate::layout::common_dir;
use crate::{Id, Layout, Objects, index};

/// Reads each index once.
#[derive(Debug, Default)]
pub struct Tracking(Mutex<HashMap<TreePath, Option<State>>>);

impl Tracking {
    /// `None` if git does not track `path`, or that cannot be told.
    pub fn staged(&self, layout: &Layout, tree: &View, path: &TreePath) -> Option<Vec<u8>> {
        let checkout = |folder: TreePath| {
            Some((layout.checkout_of(&tree.descend(&folder).ok()?).ok()??, folder))
        };
        let (checkout, top) = path.ancestors().chain([TreePath::root()]).find_map(checkout)?;
        let common = common_dir(&checkout);
        let mut indexes = self.0.lock();
        let index = indexes
            .entry(checkout)
            .or_insert_with_key(|checkout| index::read(&tree.descend(checkout).ok()?, None).ok());
        let id = Id(index.as_ref()?.entry_by_path(path.below(&top)?.as_bstr())?.id);
        let objects = Objects::open(&tree.descend(&common).ok()?, &layout.real(&common)).ok()?;
        Some(objects.read(id).ok()?.1)
    }
}

/// The files and folders that a sparse checkout leaves out of its work tree.
pub fn not_checked_out(checkout: &View) -> io::Result<BTreeSet<TreePath>> {
    let state = index::read(checkout, None)?;
    let skipped = state.entries().iter().filter(|entry| entry.flags.contains(Flags::SKIP_WORKTREE));
    let paths = skipped.map(|entry| entry.path(&state).as_bytes());
    Ok(paths.filter_map(|path| TreePath::new(path.strip_suffix(b"/").unwrap_or(path))).collect())
}
