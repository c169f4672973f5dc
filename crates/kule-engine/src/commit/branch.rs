//! Putting reviewed work on a new branch, with the user's checkout left alone.

use std::collections::{BTreeMap, HashSet};

use kule_git::{
    Entry, Id, LFS, Move, Objects, RefKind, Refs, Target, gather, is_in_git, not_checked_out,
    stashed_only_in, switched,
};
use kule_tree::{Change, Clash, TreePath};

use super::conflict::conflict_error;
use super::repository::Unit;
use super::transfer::{Fitted, Fitter, Transfer};
use super::user_git::Git;
use super::{Receipt, Record};
use crate::history::Action;
use crate::steps::named_paths;
use crate::{Chosen, Effect, Engine, Error, Result, Review, Subject, escape, shown};

impl Review {
    /// Whether a branch can hold an effect: a file, or the commits that the task's HEAD has gained, with their LFS objects.
    pub fn fits_on_branch(&self, effect: &Effect) -> bool {
        match &effect.subject {
            Subject::File(_) => {
                !effect.paths().any(|path| crate::masking::is_masked(&self.look.before, path))
            }
            Subject::Git(git) => {
                let is_lfs = git.file.as_ref().is_some_and(|file| {
                    file.before.is_none() && file.path.starts_with(&git.repository.join(LFS))
                });
                git.repository == self.layout.main_dir()
                    && (is_lfs || (git.tip.is_some() && git.tip == self.heads().1))
                    && self.heads().0 != self.heads().1
            }
        }
    }

    /// Whether the task has left the branch that it began on.
    pub(super) fn has_switched(&self) -> bool {
        let mut repositories = self.look.meaning.repositories.iter();
        repositories
            .any(|own| own.dir == self.layout.main_dir() && switched(&own.moves).next().is_some())
    }

    /// The commits that the workspace's HEAD names in the base and in the copy.
    fn heads(&self) -> (Option<Id>, Option<Id>) {
        (self.head_in(&self.look.before), self.head_in(&self.look.after))
    }
}

impl Engine {
    /// `chosen` was chosen with [`Choice::for_branch`](crate::Choice). Undoing this removes the branch.
    pub fn commit_to_branch(
        &self,
        chosen: &Chosen<'_>,
        name: &str,
        message: Option<&str>,
    ) -> Result<Option<Receipt>> {
        let (review, dir) = (chosen.review, chosen.review.layout.main_dir());
        let git = Git { review, no_index: &self.home.root.join("no-index") };
        if review.layout.lacks_git_dir() {
            return Err(Error::new(
                "the task has no git, since .git leads out of its folder",
                "commit without --branch",
            ));
        } else if review.layout.main_git_dir().is_none() {
            return Err(Error::new(
                format!("{} is not the top of a git repository", shown(review.workspace())),
                "commit without --branch",
            ));
        }
        let bad_name = || {
            Error::new(
                format!("`{}` cannot be a branch's name", escape(name)),
                "choose one such as fix-login",
            )
        };
        let full_name = format!("refs/heads/{name}");
        let is_good = git.takes_name(&full_name) && !name.starts_with('-') && name != "HEAD";
        let full_name = TreePath::new(full_name).filter(|_| is_good).ok_or_else(bad_name)?;
        if chosen.taken.is_empty() {
            return Ok(None);
        }
        let (_held, folder) = self.open_for(chosen)?;
        let fitter = Fitter {
            layout: &review.layout,
            folder: &folder.view,
            contents: review.contents(),
            task: None,
            trial: None,
        };
        let conflict = |clashes| {
            conflict_error(clashes, "is in the way", "choose another name for the branch".into())
        };
        let target = folder.view.descend(&dir)?;
        if target.kind(b"reftable")?.is_some() {
            return Err(Error::new(
                "the repository keeps its refs in the reftable format, which Kule cannot write",
                "commit without --branch",
            ));
        }
        let refs = Refs::read(&target)?;
        if refs.get(&full_name)?.is_some() {
            return Err(Error::new(
                format!("there is already a branch {}", escape(name)),
                "choose another name",
            ));
        }

        let (start, tip) = review.heads();
        let parent = if chosen.taken.iter().any(|effect| effect.difference().is_none()) {
            tip
        } else {
            start
        };
        let new_ref =
            |id| vec![Move::Ref { name: full_name.clone(), old: None, new: Some(Target::Id(id)) }];
        let objects = Objects::open(&review.look.after.descend(&dir)?, &review.layout.real(&dir))?;
        if let Some(parent) = parent {
            if objects.is_cut_short(parent) {
                return Err(Error::new(
                    "the task's commits rest on a shallow fetch that your repository does not have",
                    "make the same fetch in your folder first, or commit without --branch",
                ));
            }
            let mut needed = gather(&objects, &new_ref(parent), &[], &target, &self.home.blobs)?;
            needed.extend(chosen.changes.iter().filter(|change| is_in_git(&change.path)).cloned());
            let mut fitted = Fitted::default();
            fitter.reconcile(&fitter.new_objects(&needed)?, Clash::Refuse, &mut fitted)?;
            let planned = folder.plan(fitted, &conflict)?;
            if !planned.is_empty() {
                folder.apply(
                    &planned,
                    review.contents(),
                    std::iter::empty(),
                    &conflict,
                    None,
                    || Ok(()),
                )?;
            }
        }
        let usual = format!("Work of task {}", review.task);
        let files = files_for_tip(chosen, &objects, (start, parent))?;
        let made = git.commit(
            &objects,
            &files,
            (start, parent),
            message.or(review.task.name.as_deref()).unwrap_or(&usual),
        )?;

        let unpushed = if Some(made) == parent {
            objects
                .commits(&[made], &refs.tips(&["refs"], true)?)?
                .iter()
                .map(|commit| commit.id)
                .collect()
        } else {
            vec![made]
        };
        let is_all = has_all_files(chosen) && has_all_commits(review, &objects, &refs, parent)?;
        let unit = Unit { dir, moves: new_ref(made), unpushed, ..Unit::default() };
        let planned = folder
            .plan(fitter.fit(&Transfer { units: vec![unit], ..Transfer::default() })?, &conflict)?;
        let record = Record {
            linked: review.layout.linked.clone().map(Into::into),
            folder: planned.done.clone(),
            branch: Some(name.into()),
            ..Record::default()
        };
        let receipt = Receipt {
            paths: named_paths(&chosen.changes).cloned().collect(),
            ..planned.receipt(self.new_commit(review)?, Some(name.into()))
        };
        folder.apply(
            &planned,
            review.contents(),
            std::iter::empty(),
            &conflict,
            Some(receipt.entry(Action::Commit).approving(chosen)),
            || {
                self.store.set_delivered(&review.task.id, is_all.then_some(review.digest()))?;
                self.record_commit(&receipt, &record)
            },
        )?;
        Ok(Some(receipt))
    }
}

fn has_all_files(chosen: &Chosen<'_>) -> bool {
    let is_file = |effect: &&Effect| matches!(effect.subject, Subject::File(_));
    let taken = chosen.taken.iter().copied().filter(is_file).count();
    chosen.in_part == 0 && taken == chosen.review.effects.iter().filter(is_file).count()
}

/// Whether the user's `refs` and `parent` reach all that the task has committed or stashed, in any repository.
fn has_all_commits(
    review: &Review,
    objects: &Objects,
    refs: &Refs,
    parent: Option<Id>,
) -> Result<bool> {
    let mut tips = Vec::new();
    for repository in &review.look.meaning.repositories {
        let is_nested = repository.dir != review.layout.main_dir();
        if repository.unreadable.is_some() || (is_nested && !repository.moves.is_empty()) {
            return Ok(false);
        }
        for change in &repository.moves {
            match change {
                Move::Ref { name, new, .. } if RefKind::of(name).0 != RefKind::Remote => {
                    tips.extend(new.as_ref().and_then(Target::id))
                }
                Move::Stash { old, new } => {
                    tips.extend(stashed_only_in(new, old).map(|entry| entry.id))
                }
                _ => {}
            }
        }
    }
    let kept = Vec::from_iter(refs.tips(&["refs"], true)?.into_iter().chain(parent));
    Ok(tips.is_empty() || objects.commits(&tips, &kept).is_ok_and(|others| others.is_empty()))
}

/// The chosen files, and those that the task's own commits or resets changed: the tip holds what was reviewed, and nothing else.
fn files_for_tip(
    chosen: &Chosen<'_>,
    objects: &Objects,
    (start, parent): (Option<Id>, Option<Id>),
) -> Result<Vec<Change>> {
    let (look, layout) = (&chosen.review.look, &chosen.review.layout);
    let mut files = BTreeMap::new();
    let changed = |old: Option<Id>, new| {
        objects.history(old, new, old.as_slice()).map(|history| history.held)
    };
    // A reset takes commits off the branch, and may keep their work in the files.
    let dropped = if chosen.review.has_switched() { None } else { changed(parent, start)? };
    for held in [changed(start, parent)?, dropped].into_iter().flatten().flatten() {
        let is_submodule = held.old.iter().chain(&held.new).any(Entry::is_submodule);
        let is_ignored = look.ignored.iter().any(|ignored| held.path.starts_with(&ignored.path));
        if !is_submodule && !is_ignored {
            let node = look.before.node_at(&held.path)?;
            files.insert(
                held.path.clone(),
                Change { path: held.path, before: node.clone(), after: node },
            );
        }
    }
    let mut checked = HashSet::new();
    for change in chosen.changes.iter().filter(|change| !is_in_git(&change.path)) {
        for folder in change.path.ancestors().take_while(|folder| checked.insert(folder.clone())) {
            if layout.checkout_of(&look.after.descend(&folder)?)?.is_some() {
                let message = format!(
                    "{} is in another repository, {folder}, so the branch cannot hold it",
                    change.path
                );
                return Err(Error::new(
                    message,
                    "name the other paths after `--`, or commit without --branch",
                ));
            }
        }
        files.insert(change.path.clone(), change.clone());
    }
    // A file that a sparse checkout leaves out has not been deleted.
    if files.values().any(|change| change.after.is_none())
        && let Some(checkout) = layout.checkout_of(&look.after)?
    {
        let absent = not_checked_out(&look.after.descend(&checkout)?).unwrap_or_default();
        let is_absent = |path: &TreePath| {
            absent.contains(path) || path.ancestors().any(|folder| absent.contains(&folder))
        };
        files.retain(|path, change| change.after.is_some() || !is_absent(path));
    }
    Ok(files.into_values().collect())
}
