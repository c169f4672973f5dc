//! Taking a commit out of its task's bases, and putting it back in.

use std::collections::BTreeSet;
use std::io;

use kule_git::{Lowered, Lowering, Move, merger};
use kule_tree::{Change, Clash, Edit, Hashes, Reconciler, TreePath, View};

use super::{Commit, Record};
use crate::Result;
use crate::copy::{Base, Held};

impl Held<'_> {
    /// Each base of the task that has taken the commit in, with the commit taken out again.
    pub(super) fn bases_without(
        &self,
        commit: &Commit,
        record: &Record,
    ) -> Result<Vec<(i64, Base)>> {
        let changes: Vec<Change> = record.base_changes.iter().map(Change::reversed).collect();
        let moves: Vec<_> = record
            .base_moves
            .iter()
            .map(|(dir, moves)| (dir.clone(), moves.iter().map(Move::reversed).collect()))
            .collect();
        let mut bases = self.engine.store.bases(&self.task.id, Some(&self.area))?;
        bases.retain_mut(|(_, base)| base.commits.remove(&commit.id));
        bases.iter_mut().try_for_each(|(_, base)| self.shift(base, &changes, &moves))?;
        Ok(bases)
    }

    /// The task's base with the commit in it, but for what the copy has lost. That would leave the reverse change pending.
    pub(super) fn base_with(&self, commit: &Commit, record: &Record) -> Result<Base> {
        let look = self.look()?;
        let has_ignored = look.ignored.iter().any(|ignored| {
            record.base_changes.iter().any(|change| change.path.starts_with(&ignored.path))
        });
        // A look does not know what the copy has at ignored paths.
        let pen = has_ignored.then(|| self.pen()).transpose()?;
        let lost: BTreeSet<TreePath> = self
            .fitting(pen.as_ref().map_or(&look.after, |pen| &pen.view), &record.base_changes, &[])?
            .into_iter()
            .map(|change| change.path)
            .collect();
        let changes: Vec<Change> = record
            .base_changes
            .iter()
            .filter(|change| !lost.contains(&change.path))
            .cloned()
            .collect();
        let mut moves = Vec::new();
        for unit in &record.base_moves {
            moves.extend(
                self.fitting(&look.after, &[], std::slice::from_ref(unit))?
                    .is_empty()
                    .then(|| unit.clone()),
            );
        }
        let mut base = look.base;
        base.commits.insert(commit.id.clone());
        self.shift(&mut base, &changes, &moves).map(|()| base)
    }

    /// Applies to a base what fits it. What does not stays as it is, and then counts as the user's own change.
    fn shift(
        &self,
        base: &mut Base,
        changes: &[Change],
        moves: &[(TreePath, Vec<Move>)],
    ) -> Result<()> {
        let fitting = self.fitting(&self.view(base.overrides.clone()), changes, moves)?;
        let blobs = &self.engine.home.blobs;
        blobs.persist(
            fitting
                .iter()
                .filter_map(|change| change.after.as_ref())
                .filter(|node| blobs.has(node))
                .filter_map(|node| node.hash()),
        )?;
        base.take_in(&fitting);
        Ok(())
    }

    /// Moves as changes to the files of `tree`'s git folder `dir`. A branch that has moved there is left as it is.
    pub fn lower(&self, tree: &View, dir: &TreePath, moves: &[Move]) -> io::Result<Lowered> {
        let (target, blobs) = (&tree.descend(dir)?, &self.engine.home.blobs);
        Lowering { target, blobs, objects: None }.lower(moves)
    }

    /// What it takes to give `tree` these changes and moves, leaving out those that conflict.
    fn fitting(
        &self,
        tree: &View,
        changes: &[Change],
        moves: &[(TreePath, Vec<Move>)],
    ) -> Result<Vec<Change>> {
        let mut edits: Vec<Edit> = changes.iter().cloned().map(Edit::from).collect();
        for (dir, moves) in moves {
            edits.extend(self.lower(tree, dir, moves)?.changes.into_iter().map(Edit::from));
        }
        let reconciler = Reconciler {
            tree,
            contents: self.contents(),
            trial: Some(&Hashes::default()),
            clash: Clash::Merge,
            merger,
        };
        Ok(reconciler.reconcile(&edits)?.edits.iter().map(Edit::change).collect())
    }
}
