//! Writing in the user's folder, wholly or not at all, even across a crash.
//!
//! The journal is on disk before the first write. One transaction of the store then marks it applied
//! and records the commit. Whoever finds a journal open reverts it, or clears it away if it was marked.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use kule_git::Layout;
use kule_tree::{Change, Contents, Edit, Hash, Journal, Lock, TreePath, View};
use serde::{Deserialize, Serialize};

use super::refresh::refresh_indexes;
use super::transfer::{Fitted, Transfer};
use super::{Clashing, Commit, Receipt};
use crate::history::Entry;
use crate::masking::Masker;
use crate::steps::named_paths;
use crate::store::Durability;
use crate::trees::{Trees, edits_of, top_of};
use crate::{Engine, Error, Result, shown};

#[derive(Serialize, Deserialize)]
pub(crate) struct OpenJournal {
    linked: Option<OsString>,
    journals: Vec<Journal>,
}

/// The user's folder, in which no other Kule command is writing.
pub(super) struct Folder<'a> {
    /// With its secrets.
    pub view: View,
    pub masker: Arc<Masker>,
    engine: &'a Engine,
    layout: &'a Layout,
    trees: Trees,
    _lock: Lock,
}

pub(super) struct Planned {
    /// What applying this will have done.
    pub done: Transfer,
    journal: OpenJournal,
    merged: Vec<TreePath>,
}

/// Words clashes as an error.
pub(super) type OnConflict<'a> = &'a dyn Fn(Vec<Clashing>) -> Error;

impl Engine {
    pub(super) fn open_folder<'a>(&'a self, layout: &'a Layout) -> Result<Folder<'a>> {
        let lock = Lock::exclusive(&self.home.workspace_lock(&layout.workspace))?;
        self.settle_journal(&layout.workspace)?;
        let trees = Trees::of_user(layout)?;
        Ok(Folder {
            view: trees.view(),
            masker: self.masker(layout, &trees)?,
            engine: self,
            layout,
            trees,
            _lock: lock,
        })
    }

    /// Keeps commits out of a workspace while it is read.
    pub(crate) fn between_commits(&self, workspace: &Path) -> Result<Lock> {
        loop {
            let lock = Lock::shared(&self.home.workspace_lock(workspace))?;
            if !self.store.journalled_workspaces()?.iter().any(|open| open == workspace) {
                return Ok(lock);
            }
            drop(lock);
            let _alone = Lock::exclusive(&self.home.workspace_lock(workspace))?;
            self.settle_journal(workspace)?;
        }
    }

    /// Settles each journal whose command has died. One that cannot be settled stops only its own workspace.
    pub(crate) fn recover(&self) -> Result<()> {
        for workspace in self.store.journalled_workspaces()? {
            if let Some(_lock) = Lock::try_exclusive(&self.home.workspace_lock(&workspace))?
                && workspace.exists()
                && let Err(error) = self.settle_journal(&workspace)
            {
                self.front.notice(&format!(
                    "an interrupted change to {} is not settled yet: {error}",
                    shown(&workspace)
                ));
            }
        }
        Ok(())
    }

    /// The caller holds the workspace's lock.
    fn settle_journal(&self, workspace: &Path) -> Result<()> {
        let Some((open, is_applied)) = self.store.journal(workspace)? else { return Ok(()) };
        let trees = Trees::of_user(&Layout {
            workspace: workspace.to_owned(),
            linked: open.linked.map(Into::into),
        })?;
        if is_applied {
            trees.clear(&open.journals)?;
        } else {
            let left = trees.revert(&open.journals)?;
            self.front.notice(&format!(
                "a change to {} was interrupted, and has been taken back",
                shown(workspace)
            ));
            self.tell_of_left(&left);
        }
        self.store.close_journal(workspace)
    }

    fn tell_of_left(&self, left: &[TreePath]) {
        left.iter().for_each(|path| {
            self.front.notice(&format!("{path} was changed meanwhile, and is left as it is"))
        });
    }
}

impl Folder<'_> {
    pub fn plan(
        &self,
        Fitted { edits, clashes, merged, mut done, by_meaning }: Fitted,
        conflict: OnConflict<'_>,
    ) -> Result<Planned> {
        if !clashes.is_empty() {
            return Err(conflict(clashes));
        }
        let journals = self
            .trees
            .plan(edits)?
            .map_err(|found| conflict(found.into_iter().map(Into::into).collect()))?;
        done.edits = edits_of(&journals).filter(|edit| !by_meaning.contains(&edit.path)).collect();
        Ok(Planned {
            done,
            journal: OpenJournal { linked: self.layout.linked.clone().map(Into::into), journals },
            merged,
        })
    }

    /// `record` runs in the transaction that makes the change final. It may refer to the blobs in `saved`.
    pub fn apply(
        &self,
        planned: &Planned,
        contents: Contents<'_>,
        saved: impl Iterator<Item = Hash>,
        conflict: OnConflict<'_>,
        entry: Option<Entry>,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (store, workspace, journals) =
            (&self.engine.store, &self.layout.workspace, &planned.journal.journals);
        contents.blobs.persist(planned.done.hashes().chain(saved))?;
        store
            .transaction(Durability::Durable, || store.open_journal(workspace, &planned.journal))?;

        let finish = || store.set_applied(workspace).and_then(|()| record());
        let applied = match self.trees.apply(journals, contents, true) {
            Ok(Ok(())) => match entry {
                Some(entry) => self.engine.with_history(entry, Durability::Durable, finish),
                None => store.transaction(Durability::Durable, finish),
            },
            Ok(Err(found)) => Err(conflict(found.into_iter().map(Into::into).collect())),
            Err(error) => Err(error.into()),
        };
        if applied.is_ok() {
            // If this fails, the next `git status` does it.
            let _ = refresh_indexes(self.layout, &self.trees, journals, contents);
        }
        // A transaction that failed while it synced may yet be found whole, until another is written over it.
        if applied.is_err() && matches!(store.journal(workspace), Ok(Some((_, false)))) {
            let _ = store.transaction(Durability::Durable, || {
                store.set_fact("last revert", &kule_tree::random_hex(4)?)
            });
            self.engine.tell_of_left(&self.trees.revert(journals)?);
        } else if applied.is_err() || self.trees.clear(journals).is_err() {
            return applied;
        }
        // The next command closes a journal that stays open.
        let _ = store.close_journal(workspace);
        applied
    }
}

impl Planned {
    pub fn is_empty(&self) -> bool {
        self.journal.journals.iter().all(|journal| journal.edits().is_empty())
    }

    /// The folders that would go, but hold other things.
    pub fn kept(&self) -> impl Iterator<Item = TreePath> {
        self.journal.journals.iter().enumerate().flat_map(|(tree, journal)| {
            journal.kept().iter().map(move |path| top_of(tree).join(path.as_bytes()))
        })
    }

    pub fn receipt(&self, commit: Commit, branch: Option<String>) -> Receipt {
        let changes: Vec<Change> = self.done.edits.iter().map(Edit::change).collect();
        Receipt {
            commit,
            paths: named_paths(&changes).cloned().collect(),
            merged: self.merged.clone(),
            kept: self.kept().collect(),
            git: edits_of(&self.journal.journals).any(|edit| kule_git::is_in_git(&edit.path)),
            branch,
        }
    }
}
