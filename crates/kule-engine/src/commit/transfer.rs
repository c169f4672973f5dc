//! Fitting wanted changes to the user's folder as it is now.

use std::collections::BTreeSet;
use std::sync::Arc;

use kule_git::{Id, Layout};
use kule_tree::{Change, Clash, Contents, Edit, Hash, Hashes, Reconciler, TreePath, View};
use serde::{Deserialize, Serialize};

use super::database::Guard;
use super::repository::Unit;
use crate::masking::Masker;
use crate::{Clashing, Result, Review};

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

impl Transfer {
    /// The blobs that it takes to make it, or to take it back.
    pub fn hashes(&self) -> impl Iterator<Item = Hash> {
        let sides = self.edits.iter().flat_map(|edit| [&edit.from, &edit.to]).flatten();
        let objects = self.units.iter().flat_map(|unit| &unit.objects).flat_map(Change::hashes);
        sides.filter_map(|saved| saved.node.hash()).chain(objects)
    }
}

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
            self.fit_unit(unit, &transfer.edits, &mut fitted)?;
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
