//! Bringing the folder's commits, refs and index into a task.

use std::collections::BTreeMap;

use kule_git::{Move, Objects, RefKind, Refs, Repository, Target};
use kule_tree::{Change, Clash, Edit, TreePath, View, escape};

use super::advice::Checkout;
use super::{Intake, Synced};
use crate::copy::{Held, Look, Pen};
use crate::{Error, ErrorKind, Result, Task, count};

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
        let refs = |tree: &View| Refs::read(&tree.descend(dir)?);
        let refs = [refs(&look.before)?, refs(&pen.view)?, refs(folder)?];
        let underfoot = underfoot(&refs, self.task)?;
        let mut wanted = over_staged(look, repository, &mut synced.notes)?;
        wanted.retain(
            |change| !matches!(change, Move::Ref { name, .. } if underfoot.contains_key(name)),
        );
        let mut in_copy = lower(&pen.view, &wanted)?;
        let store = Objects::open(&pen.view.descend(dir)?, &self.layout().real(dir))?;
        in_copy.diverged.retain(|(name, theirs)| !is_settled(&store, &refs, name, theirs));
        in_copy.diverged.extend(underfoot);
        // A branch that both sides moved keeps its old base, so that it stays in conflict until it is rebased.
        // One that the user has deleted becomes a new branch of the task's.
        let has_diverged = |change: &Move| matches!(change, Move::Ref { name, .. } if in_copy.diverged.iter().any(|(other, tip)| other == name && tip.is_some()));
        let in_base = lower(
            &look.before,
            &moves.iter().filter(|change| !has_diverged(change)).cloned().collect::<Vec<_>>(),
        )?;
        let checkout = Checkout {
            copy: &pen.view,
            incoming: &intake.edits,
            has_markers: !synced.marked.is_empty(),
        };
        synced.notes.extend(self.advice(dir, &store, &checkout, &refs, &in_copy.diverged)?);
        let added: Vec<Change> =
            objects.iter().filter(|object| object.before.is_none()).cloned().collect();
        // The user's refs may need objects of the base that the task has pruned.
        let own = look.meaning.repositories.iter().filter(|own| own.dir == *dir);
        let pruned = own.flat_map(|own| &own.objects).filter(|object| object.after.is_none());
        let changes = pruned.map(Change::reversed).chain(added.clone()).chain(in_copy.changes);
        // An object that the task has too is the same, however it was compressed.
        intake
            .edits
            .extend(pen.fit(&changes.map(Edit::from).collect::<Vec<_>>(), Clash::Refuse)?.edits);
        intake.base.extend(added.into_iter().chain(in_base.changes));
        synced.git = true;
        Ok(())
    }
}

/// Whether a ref that both sides have moved needs no mending, so that the base can take the user's side.
/// That is a branch that the task has rebased on theirs, or a HEAD that each has switched to another branch.
fn is_settled(
    objects: &Objects,
    [base, task, _]: &[Refs; 3],
    name: &TreePath,
    theirs: &Option<Target>,
) -> bool {
    match (RefKind::of(name).0, task.get(name), theirs) {
        (RefKind::Branch, Ok(Some(Target::Id(own))), Some(Target::Id(theirs))) => {
            objects.builds_on(own, base.resolve(name), *theirs)
        }
        (RefKind::Head, Ok(Some(Target::Symbolic(_))), Some(Target::Symbolic(_))) => true,
        _ => false,
    }
}

/// The branches that the task has switched to and only the user has moved, with the user's tips.
/// Moved without their files, they would leave the reverse of the user's commits staged.
fn underfoot(
    [base, task, folder]: &[Refs; 3],
    Task { id, .. }: &Task,
) -> Result<BTreeMap<TreePath, Option<Target>>> {
    let mut found = BTreeMap::new();
    for (head, on) in task.heads()? {
        let Some(branch) = on.branch().cloned().or_else(|| task.rebasing(&head)) else { continue };
        let is_on = |refs: &Refs| refs.get(&head).map(|now| now.as_ref() == Some(&on));
        let files_come_too = is_on(folder)? && task.resolve(&head) == base.resolve(&head);
        let (was, tip) = (base.get(&branch)?, folder.get(&branch)?);
        if !is_on(base)? && !files_come_too && tip != was && task.get(&branch)? == was {
            // An abort would throw the user's changes out of the copy, and leave their reverse pending.
            if on.branch().is_none() {
                let name = escape(RefKind::of(&branch).1);
                return Err(Error::new(
                    format!("task {id} is rebasing {name}, which has moved in your folder"),
                    "finish or abort that rebase in the task, then sync again",
                )
                .of_kind(ErrorKind::Conflict));
            }
            found.insert(branch, tip);
        }
    }
    Ok(found)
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
    let written = own.into_iter().filter(|own| own.dir == *dir).flat_map(Repository::changes);
    let mut wanted: BTreeMap<&TreePath, _> = written.map(|change| (&change.path, None)).collect();
    // A pointer may have taken the folder's place, as when a submodule's is moved.
    wanted.extend(removed.changes().map(|change| (&change.path, change.after.clone())));
    let edit =
        |(path, after): (&TreePath, _)| Change { path: path.clone(), before: None, after }.into();
    let edits: Vec<Edit> = wanted.into_iter().map(edit).collect();
    intake.edits.extend(pen.fit(&edits, Clash::Overwrite)?.edits);
    intake.base.extend(removed.changes().cloned());
    synced.git = true;
    Ok(())
}

/// The user's moves, made to replace what the task has only staged at the same paths.
/// That lacks their edits, so the task's next `git commit` would revert them.
fn over_staged(look: &Look, theirs: &Repository, notes: &mut Vec<String>) -> Result<Vec<Move>> {
    let mut moves = theirs.moves.clone();
    let own = look.meaning.repositories.iter().find(|own| own.dir == theirs.dir);
    let own_moves = own.map_or(&[][..], |own| &own.moves);
    for own in own_moves {
        let Move::Index { checkout, entries: staged } = own else { continue };
        let head = checkout.join("HEAD");
        let switches = |moves: &[Move]| {
            moves.iter().any(|change| matches!(change, Move::Ref { name, .. } if *name == head))
        };
        let tip =
            |tree: &View| Refs::read(&tree.descend(&theirs.dir)?).map(|refs| refs.resolve(&head));
        // On the user's other branch, what the task has committed is only staged too.
        let follows = switches(&theirs.moves) && !switches(own_moves);
        if !follows && tip(&look.before)? != tip(&look.after)? {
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
