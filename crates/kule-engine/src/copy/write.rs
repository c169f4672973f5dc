//! Writing in a task's copy, which may be live.

use std::collections::BTreeSet;

use kule_keeper::Editing;
use kule_tree::{
    Clash, Conflict, Contents, Dir, Edit, Reconciled, Reconciler, TreePath, View, is_staging,
    remove_tree,
};

use super::Held;
use crate::commit::Clashing;
use crate::trees::Trees;
use crate::{Error, ErrorKind, Result};

/// The copy as its commands see it. They are paused until this is dropped, unless it is a home.
pub(crate) struct Pen<'a> {
    pub view: View,
    trees: Trees,
    contents: Contents<'a>,
    task: &'a str,
    _editing: Option<Editing>,
}

impl Held<'_> {
    pub fn pen(&self) -> Result<Pen<'_>> {
        let (trees, editing) = match self.area.home() {
            Some(name) => (Trees(vec![self.open_home(name)?]), None),
            None => {
                self.engine.store.forget_pending(&self.task.id)?;
                let mut editing = self.keeper().edit()?;
                (
                    Trees(editing.trees.drain(..).map(|top| Dir::from(top).lending()).collect()),
                    Some(editing),
                )
            }
        };
        for top in &trees.0 {
            let mode = top.own_stat()?.mode;
            if mode & 0o700 != 0o700 {
                top.set_mode(mode | 0o700)?;
            }
            // An interrupted write leaves its staging folder. What that holds is in a step.
            for name in top.names()?.iter().filter(|name| is_staging(&TreePath::root().join(name)))
            {
                remove_tree(top, name)?;
            }
        }
        Ok(Pen {
            view: trees.view(),
            trees,
            contents: self.contents(),
            task: &self.task.id,
            _editing: editing,
        })
    }
}

impl Pen<'_> {
    pub fn fit(&self, edits: &[Edit], clash: Clash) -> Result<Reconciled> {
        Ok(Reconciler {
            tree: &self.view,
            contents: self.contents,
            merger: kule_git::merger,
            trial: None,
            clash,
        }
        .reconcile(edits)?)
    }

    /// The paths where `edits` cannot be made.
    pub fn conflicts(&self, edits: &[Edit], clash: Clash) -> Result<BTreeSet<TreePath>> {
        let fit = self.fit(edits, clash)?;
        let unplanned = self.trees.plan(fit.edits)?.err().into_iter().flatten();
        Ok(unplanned.chain(fit.conflicts).map(|conflict| conflict.path).collect())
    }

    /// Makes edits that fit, wholly or not at all. What they replace is first saved for good.
    pub fn write(&self, edits: Vec<Edit>) -> Result<()> {
        self.contents
            .blobs
            .persist(edits.iter().filter_map(|edit| edit.from.as_ref()?.node.hash()))?;
        let journals = self.trees.plan(edits)?.map_err(|conflicts| self.blocked(conflicts))?;
        let applied = self.trees.apply(&journals, self.contents, false);
        match applied {
            Ok(Ok(())) => self.trees.clear(&journals)?,
            _ => drop(self.trees.revert(&journals)?),
        }
        applied?.map_err(|conflicts| self.blocked(conflicts))
    }

    fn blocked(&self, conflicts: Vec<Conflict>) -> Error {
        let hint = format!("move it away with `kule exec {} -- mv …`, then try again", self.task);
        Error::new("something in the task's copy is in the way", hint)
            .with_details(conflicts.into_iter().map(Clashing::from))
            .of_kind(ErrorKind::Conflict)
    }
}
