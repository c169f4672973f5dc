//! Fitting wanted changes to the user's folder as it is now.

use std::collections::BTreeSet;
use std::sync::Arc;

use kule_git::{Id, Layout};
use kule_tree::{
    Clash, Conflict, Contents, Edit, Hash, Hashes, Reason, Reconciler, TreePath, View,
};
use serde::{Deserialize, Serialize};

use super::database::Guard;
use super::repository::Unit;
use crate::masking::Masker;
use crate::{Result, Review, path_text};

/// Changes to make in the user's folder, or that were made there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Transfer {
    pub edits: Vec<Edit>,
    pub guards: Vec<Guard>,
    /// Changes to repositories, by meaning.
    pub units: Vec<Unit>,
    /// Repositories that `edits` make, each with the commits that its refs name.
    pub new_repositories: Vec<(TreePath, Vec<Id>)>,
}

/// Something in the user's folder that is in a change's way.
#[derive(Clone, Debug)]
pub struct Clashing {
    pub path: TreePath,
    /// `None` if it has just changed on both sides.
    pub why: Option<String>,
}

pub(super) const NOT_EMPTY: &str = "should become a file, and is a folder with other things in it";
pub(super) const GONE: &str = "your folder has moved, or is gone";
pub(super) const MARKED: &str = "holds conflict markers";

#[derive(Default)]
pub(super) struct Fitted {
    /// Every write, each starting from exactly what is there.
    pub edits: Vec<Edit>,
    pub clashes: Vec<Clashing>,
    pub merged: Vec<TreePath>,
    /// The transfer as it will have been done, but for its edits.
    pub done: Transfer,
    /// The writes that only carry out `done.units`, and so are not undone as files.
    pub by_meaning: BTreeSet<TreePath>,
}

pub(super) struct Fitter<'a> {
    pub layout: &'a Layout,
    pub folder: &'a View,
    pub contents: Contents<'a>,
    /// The review that is being committed, whose files are masked. An undo and a redo have none, and deal in real files.
    pub task: Option<(&'a Review, &'a Arc<Masker>)>,
    /// With these, only find the clashes: save no checkpoint, and gather no objects.
    pub trial: Option<&'a Hashes>,
}

impl Fitter<'_> {
    pub fn fit(&self, transfer: &Transfer) -> Result<Fitted> {
        let mut fitted = Fitted::default();
        self.reconcile(&transfer.edits, Clash::Merge, &mut fitted)?;
        for (path, expected) in &transfer.guards {
            let found = self.folder.node_at(path)?;
            if found.as_ref().and_then(|node| node.hash())
                != expected.as_ref().and_then(|node| node.hash())
            {
                fitted.clashes.push(Clashing::new(
                    path,
                    "has changed in your folder, and is one database with a file that would change",
                ));
            }
        }
        (fitted.done.guards, fitted.done.new_repositories) =
            (transfer.guards.clone(), transfer.new_repositories.clone());
        for unit in &transfer.units {
            self.fit_unit(unit, &mut fitted)?;
        }
        Ok(fitted)
    }

    /// Returns the paths of the edits that it added.
    pub fn reconcile(
        &self,
        edits: &[Edit],
        clash: Clash,
        fitted: &mut Fitted,
    ) -> Result<Vec<TreePath>> {
        let masker = self.task.map(|(_, masker)| masker);
        let reconciler = Reconciler {
            tree: &self.folder.masked(masker.map(|masker| masker.of_tree(0))),
            contents: self.contents,
            merger: kule_git::merger,
            trial: self.trial,
            clash,
        };
        let mut found = reconciler.reconcile(edits)?;
        if let Some(masker) = masker {
            fitted.clashes.extend(super::unmask::unmask(
                &mut found.edits,
                masker,
                self.folder,
                self.contents,
            )?);
        }
        let paths = found.edits.iter().map(|edit| edit.path.clone()).collect();
        fitted.edits.extend(found.edits);
        fitted.merged.extend(found.merged);
        fitted.clashes.extend(found.conflicts.into_iter().map(Clashing::from));
        Ok(paths)
    }
}

pub(super) fn hashes_of(edits: &[Edit]) -> impl Iterator<Item = Hash> {
    edits
        .iter()
        .flat_map(|edit| [&edit.from, &edit.to])
        .flatten()
        .filter_map(|saved| saved.node.hash())
}

impl Clashing {
    pub(crate) fn new(path: &TreePath, why: impl ToString) -> Self {
        Self { path: path.clone(), why: Some(why.to_string()) }
    }

    /// Whether the conflict is already in the task, as markers.
    pub fn is_marked(&self) -> bool {
        self.why.as_deref() == Some(MARKED)
    }

    /// Whether the user's folder is no longer there.
    pub fn is_of_whole_folder(&self) -> bool {
        self.why.as_deref() == Some(GONE)
    }

    pub fn describe(&self, changed: &str) -> String {
        if self.is_of_whole_folder() {
            return GONE.into();
        }
        let gap = if self.why.is_some() && kule_git::is_in_git(&self.path) { ":" } else { "" };
        format!("{}{gap} {}", self.path, self.why.as_deref().unwrap_or(changed))
    }
}

impl From<Conflict> for Clashing {
    fn from(Conflict { path, reason }: Conflict) -> Self {
        match reason {
            Reason::Changed => Self { path, why: None },
            Reason::NoFolder => Self::new(&path, "is no longer a folder"),
            Reason::NotEmpty => Self::new(&path, NOT_EMPTY),
        }
    }
}

impl std::fmt::Display for Clashing {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.describe("changed on both sides"))
    }
}

impl Serialize for Clashing {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serializer
            .collect_map([("path", path_text(self.path.as_path())), ("reason", self.to_string())])
    }
}
