//! A SQLite database and its log are one thing: without the log it lacks writes, and with another's it is corrupt.

use std::fs::File;
use std::io::Read;

use crate::{TreePath, View};

const LOGS: [&str; 2] = ["-wal", "-journal"];
/// Even readers write this one, and SQLite can rebuild it.
const SHARED_MEMORY: &str = "-shm";

/// The paths that would make up one database with `path`.
pub fn database_files(path: &TreePath) -> Vec<TreePath> {
    let stem = database_of(path).unwrap_or_else(|| path.clone());
    ["", LOGS[0], LOGS[1], SHARED_MEMORY]
        .iter()
        .filter_map(|ending| TreePath::new([stem.as_bytes(), ending.as_bytes()].concat()))
        .collect()
}

/// The database's path, if `path` is named as one of the files beside it.
pub fn database_of(path: &TreePath) -> Option<TreePath> {
    let ending = LOGS.iter().chain([&SHARED_MEMORY]).find(|ending| {
        path.name().len() > ending.len() && path.name().ends_with(ending.as_bytes())
    })?;
    TreePath::new(path.as_bytes().strip_suffix(ending.as_bytes())?)
}

/// The database that `path` is the log of, if one of `trees` has it.
pub fn logged_database(path: &TreePath, trees: [&View; 2]) -> Option<TreePath> {
    let database = database_of(path).filter(|_| !is_shared_memory(path))?;
    let open = |tree: &View| tree.descend(&path.parent()).ok()?.open(database.name()).ok()?;
    trees.into_iter().filter_map(open).any(is_database).then_some(database)
}

pub fn is_shared_memory(path: &TreePath) -> bool {
    path.name().ends_with(SHARED_MEMORY.as_bytes())
}

pub fn is_database(mut file: File) -> bool {
    let mut header = [0; 16];
    file.read_exact(&mut header).is_ok() && header == *b"SQLite format 3\0"
}
