//! Giving each index that a journal has written the times of its files, which they have only once they are in place.

use std::collections::BTreeSet;
use std::io;

use kule_git::{Layout, is_in_git, refreshed};
use kule_tree::{Contents, Edit, Journal, Saved, TreePath};

use crate::trees::{Trees, edits_of, top_of};

/// The journals are applied, and not yet cleared.
pub(super) fn refresh_indexes(
    layout: &Layout,
    trees: &Trees,
    journals: &[Journal],
    contents: Contents<'_>,
) -> io::Result<()> {
    let folder = trees.view();
    for (tree, (root, journal)) in trees.0.iter().zip(journals).enumerate() {
        for Edit { path, to, .. } in
            journal.edits().iter().filter(|edit| edit.path.name() == b"index")
        {
            let checkout = top_of(tree).join(path.as_bytes()).parent();
            let Some(old) = to.as_ref().filter(|_| is_in_git(&checkout)) else { continue };
            let Some(top) = layout.work_tree_of(&folder, &checkout)? else { continue };
            let written: BTreeSet<TreePath> = edits_of(journals)
                .filter_map(|edit| TreePath::new(edit.path.below(&top)?))
                .collect();
            // Git distrusts an entry as new as its index, so the index keeps a time from before the files are read.
            let Some(stat) = root.descend(&path.parent())?.stat(path.name())? else { continue };
            if let Some(bytes) =
                refreshed(&folder.descend(&checkout)?, &folder.descend(&top)?, &|path| {
                    written.contains(path)
                })?
            {
                let node = contents.blobs.put_file(&bytes, stat.mode)?;
                let new =
                    Saved { node, mtime: Some(stat.mtime), owner: Some((stat.uid, stat.gid)) };
                journal.amend(root, path, old, &new, contents)?;
            }
        }
    }
    Ok(())
}
