//! Bringing the folder's commits, refs and index into a task.

use std::collections::BTreeSet;

use kule_git::{Id, Move, RefKind, Refs, Repository, Target};
use kule_tree::{Change, Clash, Edit, TreePath, View, escape};

use super::{Intake, Synced};
use crate::copy::{Held, Look, Pen};
use crate::{Result, count};

impl Held<'_> {
    /// What comes in as files: hooks, settings, and the git folder of each new worktree that lies in `folder`.
    pub(super) fn plain_files(
        &self,
        folder: &View,
        repository: &Repository,
    ) -> Result<Vec<Change>> {
        let mut files = Vec::new();
        for (_, change) in &repository.files {
            let checkout = change.path.parent();
            let is_new_worktree = change.before.is_none()
                && change.path.name() == b"commondir"
                && checkout.parent() == repository.dir.join("worktrees");
            if is_new_worktree {
                if self.layout().work_tree_of(folder, &checkout)?.is_none() {
                    continue;
                }
                files.extend(
                    repository
                        .rest
                        .iter()
                        .filter(|other| other.path.starts_with(&checkout))
                        .cloned(),
                );
            }
            files.push(change.clone());
        }
        Ok([repository.emptied_by(&files), files].concat())
    }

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
            if folder.descend(dir)?.kind(b"HEAD")?.is_none() {
                return follow_removal(pen, look, repository, intake, synced);
            }
            synced.notes.push(format!("{dir} was not brought in: {}", escape(why)));
            return Ok(());
        }
        let lower = |tree: &View, moves: &[Move]| self.lower(tree, dir, moves);
        let in_copy = lower(&pen.view, &over_staged(look, repository, &mut synced.notes)?)?;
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

/// A repository that the user has removed goes from the task too, unless the task has work there.
fn follow_removal(
    pen: &Pen<'_>,
    look: &Look,
    removed: &Repository,
    intake: &mut Intake,
    synced: &mut Synced,
) -> Result<()> {
    let dir = &removed.dir;
    // Its submodules' git folders lie in it.
    let own: Vec<&Repository> =
        look.meaning.repositories.iter().filter(|own| own.dir.starts_with(dir)).collect();
    if own.iter().any(|own| own.has_effects()) && pen.view.descend(dir)?.kind(b"HEAD")?.is_some() {
        synced.notes.push(format!("you removed {dir}; the task keeps it, since it has work there"));
        return Ok(());
    }
    let paths: BTreeSet<&TreePath> = own
        .into_iter()
        .filter(|own| own.dir == *dir)
        .chain([removed])
        .flat_map(Repository::changes)
        .map(|change| &change.path)
        .collect();
    let removal = |path: &TreePath| Edit { path: path.clone(), from: None, to: None };
    intake.edits.extend(
        pen.fit(&paths.into_iter().map(removal).collect::<Vec<_>>(), Clash::Overwrite)?.edits,
    );
    intake.base.extend(removed.changes().cloned());
    synced.git = true;
    Ok(())
}

/// The user's moves, made to replace what the task has only staged at the same paths.
/// That lacks their edits, so the task's next `git commit` would revert them.
fn over_staged(look: &Look, theirs: &Repository, notes: &mut Vec<String>) -> Result<Vec<Move>> {
    let mut moves = theirs.moves.clone();
    let own = look.meaning.repositories.iter().filter(|own| own.dir == theirs.dir);
    for own in own.flat_map(|own| &own.moves) {
        let Move::Index { checkout, entries: staged } = own else { continue };
        let head = |tree: &View| {
            Refs::read(&tree.descend(&theirs.dir)?).map(|refs| refs.resolve(&checkout.join("HEAD")))
        };
        if head(&look.before)? != head(&look.after)? {
            continue;
        }
        let entries = moves.iter_mut().filter_map(|change| match change {
            Move::Index { checkout: other, entries } if other == checkout => Some(entries),
            _ => None,
        });
        let mut replaced = 0;
        for entry in entries.flatten() {
            let found = staged.binary_search_by(|own| own.path.cmp(&entry.path));
            replaced += usize::from(found.is_ok_and(|at| entry.supersede(&staged[at])));
        }
        notes.extend((replaced > 0).then(|| format!("the task's change to {} is no longer staged, since you staged or committed another", count(replaced, "file"))));
    }
    Ok(moves)
}
