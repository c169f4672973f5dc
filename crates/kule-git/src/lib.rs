//! What a change under `.git` means.
//!
//! This crate never runs git, nor anything that a repository configures. It reads repositories
//! through views, and says what to write as plain changes.

mod config;
mod gather;
mod history;
mod id;
mod ignore;
mod index;
mod layout;
mod lower;
mod meaning;
mod merge;
mod objects;
mod patch;
mod rebase;
mod refresh;
mod refs;
mod restamp;
mod role;
mod search;
mod split;
mod stash;
mod tracking;
mod tree;

pub use config::UserConfig;
pub use gather::{gather, missing, named_objects, names_objects};
pub use history::{Commit, History};
pub use id::Id;
pub use ignore::{Globs, Ignores};
pub use index::Restaged;
pub use layout::{LINKED, Layout, is_in_git};
pub use lower::{Lowered, Lowering};
pub use meaning::{Move, RefKind, Repository, read_repositories};
pub use merge::merger;
pub use objects::Objects;
pub use patch::{quote, write_patch};
pub use rebase::Rebase;
pub use refresh::refreshed;
pub use refs::{Heads, Refs, Target, switched};
pub use restamp::Restamper;
pub use role::{FileRole, LFS, goes_with_refs};
pub use stash::{Stashed, stashed_only_in};
pub use tracking::{Tracking, not_checked_out};
pub use tree::{Entry, Held, safe_path};

/// The most that is read of one of a repository's own files.
const MAX_FILE: u64 = 1 << 30;

fn damaged(what: impl std::fmt::Display) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, what.to_string())
}

/// Runs a parser over bytes that a task wrote, where a panic means only that they are damaged.
fn guarded<T, E: std::fmt::Display>(parse: impl FnOnce() -> Result<T, E>) -> std::io::Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(parse))
        .map_err(|_| damaged("it cannot be parsed"))?
        .map_err(damaged)
}
