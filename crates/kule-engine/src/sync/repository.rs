//! Bringing the folder's commits, refs and index into a task.

use kule_git::{Id, Move, RefKind, Refs, Repository, Target};
use kule_tree::{Change, Clash, Edit, TreePath, View, escape};

use super::{Intake, Synced};
use crate::Result;
use crate::copy::{Held, Look, Pen};

impl Held<'_> {
    pub(super) fn sync_repository(
        &self,
        pen: &Pen<'_>,
        look: &Look,
        folder: &View,
        repository: &Repository,
        intake: &mut Intake,
        synced: &mut Synced,
    ) -> Result<()> {
        let Repository { dir, moves, unreadable, objects, .. } = repository;
        if let Some(why) = unreadable {
            synced.notes.push(format!(
                "{dir} was not brought in: {}",
                escape(why.replace("the task removed", "you removed"))
            ));
            return Ok(());
        }
        let lower = |tree: &View, moves: &[Move]| self.lower(tree, dir, moves);
        let in_copy = lower(&pen.view, moves)?;
        // A branch that both sides moved keeps its old base, so that it stays in conflict until it is rebased.
        let has_diverged = |change: &Move| matches!(change, Move::Ref { name, .. } if in_copy.diverged.iter().any(|(other, _)| other == name));
        let in_base = lower(
            &look.before,
            &moves.iter().filter(|change| !has_diverged(change)).cloned().collect::<Vec<_>>(),
        )?;
        let refs = |tree: &View| Refs::read(&tree.descend(dir)?);
        let (in_folder, head) = (refs(folder)?, TreePath::root().join("HEAD"));
        let mut parted: Vec<(String, Option<Id>)> = in_copy
            .diverged
            .iter()
            .map(|(name, target)| {
                (
                    format!("{} has moved on both sides", escape(RefKind::of(name).1)),
                    target.as_ref().and_then(Target::id),
                )
            })
            .collect();
        let has_switched = refs(&look.before)?.get(&head)? != refs(&pen.view)?.get(&head)?
            && refs(&pen.view)?.get(&head)? != in_folder.get(&head)?;
        if parted.is_empty()
            && has_switched
            && in_folder.resolve(&head) != refs(&look.before)?.resolve(&head)
        {
            parted.push((
                "the task's branch lacks your new commits".into(),
                in_folder.resolve(&head),
            ));
        }
        let notes: Vec<String> = parted
            .into_iter()
            .map(|(what, commit)| self.advice(&what, commit, !synced.marked.is_empty()))
            .collect();
        synced.notes.extend(notes);
        let added: Vec<Change> =
            objects.iter().filter(|object| object.before.is_none()).cloned().collect();
        // An object that the task has too is the same, however it was compressed.
        intake.edits.extend(
            pen.fit(
                &added.iter().chain(&in_copy.changes).cloned().map(Edit::from).collect::<Vec<_>>(),
                Clash::Refuse,
            )?
            .edits,
        );
        intake.base.extend(added.into_iter().chain(in_base.changes));
        synced.git = true;
        Ok(())
    }

    /// `commit` is where the user is.
    fn advice(&self, what: &str, commit: Option<Id>, has_markers: bool) -> String {
        let git = format!("kule exec {} -- git", self.task.id);
        match commit.map(|commit| commit.short()) {
            // A rebase would meet the same conflict again.
            Some(commit) if has_markers => format!(
                "{what}; `{git} reset {commit}` leaves the task's work uncommitted, on top of yours"
            ),
            Some(commit) => format!(
                "{what}; `{git} rebase --autostash {commit}` puts the task's commits on yours"
            ),
            None => format!("{what}, and the task keeps its own"),
        }
    }
}
