//! Holding wanted edits against what a tree has now.

use std::io;

use rayon::prelude::*;

use super::{Conflict, Conflicts, Edit, Reason, Saved, node};
use crate::{Blobs, Hash, Item, TreePath, View};

/// Returns the edits that are still to be made, each starting from exactly what is there.
///
/// With `checkpoint`, the files that they replace are stored in it.
pub fn reconcile(tree: &View, wanted: &[Edit], checkpoint: Option<&Blobs>) -> Conflicts<Vec<Edit>> {
    let found: Vec<_> = wanted
        .par_iter()
        .map(|edit| read(tree, &edit.path, checkpoint))
        .collect::<io::Result<_>>()?;
    let (mut edits, mut conflicts) = (Vec::new(), Vec::new());
    for (edit, found) in wanted.iter().zip(found) {
        if node(&found) == node(&edit.to) {
            continue;
        }
        if node(&found) == node(&edit.from) {
            edits.push(Edit { from: found, ..edit.clone() });
        } else if !(super::is_folder(&found)
            && super::is_folder(&edit.to)
            && !super::is_folder(&edit.from))
        {
            // Both sides making one folder is no conflict, whatever its modes.
            conflicts.push(Conflict { path: edit.path.clone(), reason: Reason::Changed });
        }
    }
    Ok(if conflicts.is_empty() { Ok(edits) } else { Err(conflicts) })
}

fn read(tree: &View, path: &TreePath, checkpoint: Option<&Blobs>) -> io::Result<Option<Saved>> {
    let folder = tree.descend(&path.parent())?;
    let Some(item) = folder.item(path.name())? else { return Ok(None) };
    let node = folder.node(path.name(), &item, |file, _| match checkpoint {
        Some(blobs) => blobs.put(file),
        None => Hash::of_reader(file),
    })?;
    Ok(node.map(|node| match item {
        Item::OnDisk(_, stat) => {
            Saved { node, mtime: Some(stat.mtime), owner: Some((stat.uid, stat.gid)) }
        }
        Item::Overridden(_) => node.into(),
    }))
}
