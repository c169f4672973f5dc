//! A SQLite database and its log are one thing: one side's log on the other side's database corrupts it.

use std::io::{self, Read};

use kule_tree::{Change, Contents, Node, TreePath, View};

const LOGS: [&str; 2] = ["-wal", "-journal"];
/// Even readers write this one, and SQLite can rebuild it.
const SHARED_MEMORY: &str = "-shm";

/// What must still be at a path for a change to its fellow to be safe.
pub(crate) type Guard = (TreePath, Option<Node>);

/// The paths that would make up one database with `path`.
pub(crate) fn database_files(path: &TreePath) -> Vec<TreePath> {
    let stem = stem(path).unwrap_or(path.as_bytes());
    ["", LOGS[0], LOGS[1], SHARED_MEMORY]
        .iter()
        .filter_map(|ending| TreePath::new([stem, ending.as_bytes()].concat()))
        .collect()
}

/// For each database that `changes` touch, its files that they do not, as `before` has them.
pub(crate) fn guards(
    changes: &[Change],
    before: &View,
    contents: Contents<'_>,
) -> io::Result<Vec<Guard>> {
    let is_database = |path: &TreePath, node: &Option<Node>| match node {
        // A database is a whole number of pages.
        Some(Node::File { size, hash, .. }) if *size > 0 && size % 512 == 0 => {
            let mut header = [0; 16];
            contents.open(path, *hash).and_then(|mut file| file.read_exact(&mut header)).is_ok()
                && header == *b"SQLite format 3\0"
        }
        _ => false,
    };
    let mut guards = Vec::new();
    for Change { path, before: old, after: new } in changes {
        let is_part = match stem(path).and_then(TreePath::new) {
            Some(stem) => is_database(&stem, &before.node_at(&stem)?),
            None => is_database(path, old) || is_database(path, new),
        };
        if !is_part {
            continue;
        }
        let fellows = database_files(path)
            .into_iter()
            .filter(|fellow| !fellow.as_bytes().ends_with(SHARED_MEMORY.as_bytes()));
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

/// The database's path, if `path` is named as one of its logs.
fn stem(path: &TreePath) -> Option<&[u8]> {
    let ending = LOGS.iter().chain([&SHARED_MEMORY]).find(|ending| {
        path.name().len() > ending.len() && path.name().ends_with(ending.as_bytes())
    })?;
    path.as_bytes().strip_suffix(ending.as_bytes())
}
