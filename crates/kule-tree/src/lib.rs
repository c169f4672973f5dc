//! Paths, snapshots, changes, blobs and journalled apply.
//!
//! Nothing here follows a symlink below the root that it is handed.

mod apply;
mod blobs;
mod context;
mod dir;
mod hashes;
mod hunks;
mod loans;
mod lock;
mod mask;
mod moves;
mod node;
mod path;
mod progress;
mod remove;
mod scan;
mod snapshot;
mod stat;
mod transfer;
mod view;

pub use apply::{Conflict, Conflicts, Edit, Journal, Reason, Saved, reconcile};
pub use blobs::{Blobs, Contents};
pub use context::At;
pub use dir::Dir;
pub use hashes::Hashes;
pub use hunks::{Hunk, Line, Side, Text};
pub use lock::Lock;
pub use moves::{Difference, find_moves};
pub use node::{Change, Hash, Node};
pub use path::{TreePath, escape};
pub use progress::Progress;
pub use remove::remove_tree;
pub use scan::{Admit, Candidates, Ignored, Scan, Scope, scan};
pub use snapshot::{Copied, Generation, LeftOut, Request, Restamp, Snapshots, Taken, Why};
pub use stat::{Kind, Stat, Time};
pub use view::{Item, Overrides, View};

/// The most that is read into memory to diff or merge a file. A larger file is treated as binary.
pub const MAX_TEXT: u64 = 16 << 20;

/// Walks recurse and hold a descriptor for each level.
const MAX_DEPTH: usize = 200;

/// Returns `bytes` random bytes as hex.
pub fn random_hex(bytes: usize) -> std::io::Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(std::io::Error::other)?;
    Ok(random.iter().map(|byte| format!("{byte:02x}")).collect())
}
