//! Keeping one side's SQLite log off the other side's database.

use std::io;

use kule_tree::{
    Change, Contents, Node, TreePath, View, database_files, database_of, is_shared_memory,
};

/// What must still be at a path for a change to its fellow to be safe.
pub(crate) type Guard = (TreePath, Option<Node>);

/// For each database that `changes` touch, its files that they do not, as `before` has them.
pub(crate) fn guards(
    changes: &[Change],
    before: &View,
    contents: Contents<'_>,
) -> io::Result<Vec<Guard>> {
    let is_database = |path: &TreePath, node: &Option<Node>| match node {
        // A database is a whole number of pages.
        Some(Node::File { size, hash, .. }) if *size > 0 && size % 512 == 0 => {
            contents.open(path, *hash).is_ok_and(kule_tree::is_database)
        }
        _ => false,
    };
    let mut guards = Vec::new();
    for Change { path, before: old, after: new } in changes {
        let is_part = match database_of(path) {
            Some(stem) => is_database(&stem, &before.node_at(&stem)?),
            None => is_database(path, old) || is_database(path, new),
        };
        if !is_part {
            continue;
        }
        let fellows = database_files(path).into_iter().filter(|fellow| !is_shared_memory(fellow));
        for fellow in fellows
            .filter(|fellow| changes.binary_search_by(|change| change.path.cmp(fellow)).is_err())
        {
            let node = before.node_at(&fellow)?;
            guards.push((fellow, node));
        }
    }
    guards.sort_by(|one, other| one.0.cmp(&other.0));
    guards.dedup();
    Ok(guards)
}
