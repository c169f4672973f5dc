//! Changing a tree wholly or not at all.
//!
//! A [`Reconciler`] reads what is there and saves it, [`Journal::plan`] turns the edits into a list
//! of operations, and the journal, once stored, is applied, reverted or cleared away.

mod journal;
mod plan;
mod reconcile;
mod stage;

use std::io;

use serde::{Deserialize, Serialize};

pub use self::journal::Journal;
pub use self::reconcile::{Clash, Merger, Reconciled, Reconciler};
use crate::{Change, Node, Time, TreePath};

/// What to find at a path, and what to leave there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub path: TreePath,
    pub from: Option<Saved>,
    pub to: Option<Saved>,
}

/// A node, with what it takes to put it back exactly if it was read from the workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub node: Node,
    pub mtime: Option<Time>,
    pub owner: Option<(u32, u32)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    pub path: TreePath,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    Changed,
    /// The folder that should hold the path is gone, or is no folder.
    NoFolder,
    /// A folder that should make way for a file still has things in it.
    NotEmpty,
}

/// The outcome of a step that finds either no conflict or all of them.
pub type Conflicts<T> = io::Result<Result<T, Vec<Conflict>>>;

const STAGING: &str = ".kule-staging-";

/// Whether this is the folder in which a journal keeps its files.
pub fn is_staging(path: &TreePath) -> bool {
    path.as_bytes().starts_with(STAGING.as_bytes())
}

/// Runs parallel work that mostly waits for a disk, which serves best many at a time.
pub(crate) fn waiting_on_disk<T: Send>(
    jobs: usize,
    work: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(jobs.clamp(1, 16))
        .build()
        .map_err(io::Error::other)?
        .install(work)
}

impl Edit {
    pub fn change(&self) -> Change {
        Change {
            path: self.path.clone(),
            before: node(&self.from).cloned(),
            after: node(&self.to).cloned(),
        }
    }

    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), from: self.to.clone(), to: self.from.clone() }
    }
}

impl From<Change> for Edit {
    fn from(change: Change) -> Self {
        Self {
            path: change.path,
            from: change.before.map(Saved::from),
            to: change.after.map(Saved::from),
        }
    }
}

impl From<Node> for Saved {
    fn from(node: Node) -> Self {
        Self { node, mtime: None, owner: None }
    }
}

fn node(saved: &Option<Saved>) -> Option<&Node> {
    saved.as_ref().map(|saved| &saved.node)
}

fn is_folder(saved: &Option<Saved>) -> bool {
    node(saved).is_some_and(Node::is_folder)
}
