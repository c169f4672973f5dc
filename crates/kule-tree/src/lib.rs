//! Paths, snapshots, changes, blobs and journalled apply.
//!
//! Nothing here follows a symlink below the root that it is handed.

mod apply;
mod beside;
mod blobs;
mod contents;
mod context;
mod database;
mod dir;
mod hashes;
mod hunks;
mod listing;
mod loans;
mod lock;
mod mask;
mod merge;
mod moves;
mod node;
mod os;
mod path;
mod progress;
mod remove;
mod scan;
mod sealed;
mod snapshot;
mod spelling;
mod stat;
mod transfer;
mod view;

pub use apply::{
    Clash, Conflict, Conflicts, Edit, Journal, Merger, Reason, Reconciled, Reconciler, Saved,
    is_staging,
};
pub use beside::{Beside, Work};
pub use blobs::Blobs;
pub use contents::Contents;
pub use context::At;
pub use database::{database_files, database_of, is_database, is_shared_memory, logged_database};
pub use dir::Dir;
pub use hashes::Hashes;
pub use hunks::{Hunk, Line, Side, Text};
pub use listing::Listing;
pub use lock::Lock;
pub use mask::Mask;
pub use merge::{Merged, count_markers, merge};
pub use moves::{Difference, find_moves};
pub use node::{Change, Hash, Node};
pub use os::sync_disk;
pub use path::{TreePath, escape};
pub use progress::Progress;
pub use remove::remove_tree;
pub use scan::{Admit, Candidates, Ignored, Scan, Scope, scan};
pub use sealed::{read_sealed, write_sealed};
pub use snapshot::{
    Copied, Exclusions, Generation, LeftOut, Request, Restamp, Snapshots, Taken, Why,
    list_changed_in_clone,
};
pub use stat::{Kind, Stat, Time};
pub use view::{Cursor, Item, Overrides, View};

/// The most that is read into memory to diff or merge a file. A larger file is treated as binary.
pub const MAX_TEXT: u64 = 16 << 20;

/// Walks recurse and hold a descriptor for each level.
const MAX_DEPTH: usize = 200;

/// Maps in parallel, if that is worth starting the thread pool for.
pub fn try_map<T: Sync, U: Send, E: Send>(
    items: &[T],
    map: impl Fn(&T) -> Result<U, E> + Sync + Send,
) -> Result<Vec<U>, E> {
    try_map_with(items, || (), |(), item| map(item))
}

/// The same, with a state that is kept from each item to its neighbours.
pub fn try_map_with<T: Sync, State, U: Send, E: Send>(
    items: &[T],
    start: impl Fn() -> State + Sync + Send,
    map: impl Fn(&mut State, &T) -> Result<U, E> + Sync + Send,
) -> Result<Vec<U>, E> {
    use rayon::prelude::*;
    if items.len() < 32 && rayon::current_thread_index().is_none() {
        let mut state = start();
        items.iter().map(|item| map(&mut state, item)).collect()
    } else {
        items.par_iter().map_init(start, map).collect()
    }
}

/// Returns `bytes` random bytes as hex.
pub fn random_hex(bytes: usize) -> std::io::Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(std::io::Error::other)?;
    Ok(random.iter().map(|byte| format!("{byte:02x}")).collect())
}
