//! Taking a commit back, and applying it again.

use std::collections::BTreeSet;

use kule_git::{Lowering, Move, is_in_git, merger};
use kule_tree::{Change, Clash, Contents, Edit, Hashes, Mask, Reconciler, TreePath, View};

use super::transfer::{Fitter, MARKED};
use super::{Clashing, Commit, Receipt, Record, conflict_error};
use crate::copy::{Base, Held};
use crate::history::Action;
use crate::store::Durability;
use crate::trees::Trees;
use crate::{Allow, Area, Engine, Error, Happening, Place, Result, Task, escape, shown};

impl Engine {
    /// The commit with this id; else the task's newest, else the folder's. `undone` says which kind is wanted.
    pub fn find_commit(
        &self,
        task: Option<&str>,
        id: Option<&str>,
        undone: bool,
        place: &Place,
    ) -> Result<Commit> {
        let verb = if undone { "redo" } else { "undo" };
        let fail = |message: String| Err(Error::new(message, "`kule history` lists the commits"));
        // A receipt gives both ids, and they look alike.
        let find = |typed: &str| {
            self.find_committer(typed, place).or_else(|error| {
                Err(match &self.store.commits_matching(&typed.to_ascii_lowercase())?[..] {
                    [Commit { id, .. }] => Error::new(
                        format!("{id} is a commit, and no task"),
                        format!("name it with `kule {verb} --commit {id}`"),
                    ),
                    _ => error,
                })
            })
        };
        let task = task.map(find).transpose()?;
        if let Some(id) = id {
            let mut found = if id.is_empty() {
                Vec::new()
            } else {
                self.store.commits_matching(&id.to_ascii_lowercase())?
            };
            found.retain(|commit| task.as_ref().is_none_or(|task| commit.task == *task));
            return match &found[..] {
                [commit] if commit.undone == undone => Ok(commit.clone()),
                [commit] => fail(format!(
                    "commit {} is {}",
                    commit.id,
                    if undone { "not undone" } else { "already undone" }
                )),
                [] => fail(format!("there is no commit `{}`", escape(id))),
                _ => fail(format!("`{}` could be several commits", escape(id))),
            };
        }
        let found = match &task {
            Some(task) => self
                .store
                .commits_of(task)?
                .into_iter()
                .find(|commit| commit.undone == undone && commit.area == Area::Workspace),
            None => self.newest_commit_here(undone, place)?,
        };
        let whose = task.map_or_else(|| shown(place.workspace()), |task| format!("task {task}"));
        found.map_or_else(|| fail(format!("{whose} has no commit to {verb}")), Ok)
    }

    /// Looks only in the nearest enclosing workspace that has any commit.
    fn newest_commit_here(&self, undone: bool, place: &Place) -> Result<Option<Commit>> {
        for folder in place.enclosing() {
            let found = self.store.newest_commit_in(folder, undone)?;
            if found.is_some()
                || self.store.newest_commit_in(folder, !undone)?.is_some()
                || !self.store.tasks_in(folder)?.is_empty()
            {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The id of a task, which may have been removed.
    pub(crate) fn find_committer(&self, typed: &str, place: &Place) -> Result<String> {
        self.find_task(Some(typed), place).map(|task| task.id).or_else(|error| {
            let mut tasks: BTreeSet<String> = self
                .store
                .commits_of(&typed.to_ascii_lowercase())?
                .into_iter()
                .map(|commit| commit.task)
                .collect();
            tasks.pop_first().filter(|_| tasks.is_empty() && !typed.is_empty()).ok_or(error)
        })
    }

    /// Takes a commit back, keeping later edits where they merge. Its changes are then pending in its task again.
    pub fn undo(&self, commit: &Commit) -> Result<Receipt> {
        let (_held_off, task) = (self.home.hold_off_gc()?, self.store.task(&commit.task)?);
        // A commit can be undone even if its task is damaged.
        let held =
            task.as_ref().and_then(|task| Some(self.hold(task).ok()?.in_area(commit.area.clone())));
        let layout = self.record(commit)?.layout(commit);
        let folder = self.open_folder(&layout)?;
        let record = self.record(commit)?;
        let contents = Contents { blobs: &self.home.blobs, snapshot: None };
        let fitter =
            Fitter { layout: &layout, folder: &folder.view, contents, task: None, trial: None };
        let (back, obstacles) = fitter.reversed(&record.folder)?;
        let mut fitted = fitter.fit(&back)?;
        fitted.clashes.extend(obstacles);
        let hint = match commit.area {
            Area::Home(_) => "take your own change to those lines back first".into(),
            Area::Workspace => format!(
                "`kule undo --as-task --commit {}` puts the reverse change to its files in a new task, with conflicts marked",
                commit.id
            ),
        };
        let conflict = |clashes| {
            conflict_error(
                clashes,
                &format!("has changed since commit {}", commit.id),
                hint.clone(),
            )
        };
        let planned = folder.plan(fitted, &conflict)?;

        let bases = held
            .as_ref()
            .map(|held| held.bases_without(commit, &record))
            .transpose()?
            .unwrap_or_default();
        let receipt =
            planned.receipt(Commit { undone: true, ..commit.clone() }, record.branch.clone());
        folder.apply(
            &planned,
            contents,
            std::iter::empty(),
            &conflict,
            Some(receipt.entry(Action::Undo)),
            || {
                bases.iter().try_for_each(|(id, base)| {
                    self.store.replace_base(&commit.task, &commit.area, *id, base)
                })?;
                if commit.area == Area::Workspace {
                    self.store.set_delivered(&commit.task, None)?;
                }
                self.store.put_commit(&receipt.commit, &record)?;
                self.store.note(&commit.task, &Happening::Undo { id: commit.id.clone() })
            },
        )?;
        Ok(receipt)
    }

    pub fn redo(&self, commit: &Commit) -> Result<Receipt> {
        let (_held_off, task) = (self.home.hold_off_gc()?, self.store.task(&commit.task)?);
        let held =
            task.as_ref().and_then(|task| Some(self.hold(task).ok()?.in_area(commit.area.clone())));
        let layout = self.record(commit)?.layout(commit);
        let folder = self.open_folder(&layout)?;
        let mut record = self.record(commit)?;
        let contents = Contents { blobs: &self.home.blobs, snapshot: None };
        let fitted =
            Fitter { layout: &layout, folder: &folder.view, contents, task: None, trial: None }
                .fit(&record.folder)?;
        let conflict = |clashes| {
            conflict_error(
                clashes,
                &format!("has changed since commit {} was undone", commit.id),
                format!("if task {} is still there, sync it and commit it again", commit.task),
            )
        };
        let planned = folder.plan(fitted, &conflict)?;
        if planned.is_empty() {
            return Err(Error::new(
                format!("your folder already has all that commit {} did", commit.id),
                "there is nothing to redo",
            ));
        }

        let base = held.as_ref().map(|held| held.base_with(commit, &record)).transpose()?;
        record.folder = planned.done.clone();
        let receipt =
            planned.receipt(Commit { undone: false, ..commit.clone() }, record.branch.clone());
        folder.apply(
            &planned,
            contents,
            std::iter::empty(),
            &conflict,
            Some(receipt.entry(Action::Redo)),
            || {
                held.iter().zip(&base).try_for_each(|(held, base)| held.set_base(base))?;
                self.store.put_commit(&receipt.commit, &record)?;
                self.store.note(&commit.task, &Happening::Redo { id: commit.id.clone() })
            },
        )?;
        Ok(receipt)
    }

    /// Makes a task that holds the reverse of a commit's changes to files. Also returns the paths that need a hand.
    pub fn undo_as_task(&mut self, commit: &Commit) -> Result<(Task, Vec<Clashing>)> {
        let mut edits: Vec<Edit> = self
            .record(commit)?
            .folder
            .edits
            .iter()
            .filter(|edit| !is_in_git(&edit.path))
            .map(Edit::reversed)
            .collect();
        // The record holds the folder's real files.
        let (layout, _held_off) = (self.record(commit)?.layout(commit), self.home.hold_off_gc()?);
        let (masker, blobs) =
            (self.masker(&layout, &Trees::of_user(&layout)?)?, self.home.blobs.clone());
        for Edit { path, from, to } in &mut edits {
            for saved in [from, to].into_iter().flatten() {
                let real = saved
                    .node
                    .hash()
                    .filter(|_| masker.covers(path))
                    .map(|hash| Contents { blobs: &blobs, snapshot: None }.read(path, hash))
                    .transpose()?;
                *saved = match real.and_then(|real| masker.mask(path, &real)) {
                    Some(masked) => {
                        blobs.put_file(&masked, saved.node.mode().unwrap_or(0o600))?.into()
                    }
                    None => saved.node.clone().into(),
                };
            }
        }
        if edits.is_empty() {
            return Err(Error::new(
                format!("commit {} changed no files", commit.id),
                "take its branches back with git",
            ));
        }
        let task = self.create_task(&commit.workspace, None, Allow::default())?.task;
        let fill = || {
            let held = self.hold(&task)?;
            let pen = held.pen()?;
            let fit = pen.fit(&edits, Clash::Mark(["as it is now", "before the commit"]))?;
            held.set_marked()?;
            pen.write(fit.edits)?;
            held.save_step(
                &held.look()?,
                &format!("reverse of commit {}", commit.id),
                Durability::Relaxed,
            )?;
            let marked = fit.marked.iter().map(|path| Clashing::new(path, MARKED));
            Ok(marked
                .chain(fit.conflicts.iter().map(|conflict| {
                    Clashing::new(
                        &conflict.path,
                        "has changed since, cannot be merged, and is left as it is",
                    )
                }))
                .collect())
        };
        let clashes = fill().inspect_err(|_: &Error| drop(self.discard(&task)))?;
        Ok((task, clashes))
    }

    fn record(&self, commit: &Commit) -> Result<Record> {
        self.store.record(commit)?.ok_or_else(|| {
            Error::new(
                format!("another command has just undone or redone commit {}", commit.id),
                "`kule history` shows which",
            )
        })
    }
}

impl Held<'_> {
    /// Each base of the task that has taken the commit in, with the commit taken out again.
    fn bases_without(&self, commit: &Commit, record: &Record) -> Result<Vec<(i64, Base)>> {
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
    fn base_with(&self, commit: &Commit, record: &Record) -> Result<Base> {
        let look = self.look()?;
        let lost: BTreeSet<TreePath> = self
            .fitting(&look.after, &record.base_changes, &[])?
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

    /// What it takes to give `tree` these changes and moves, leaving out those that conflict.
    fn fitting(
        &self,
        tree: &View,
        changes: &[Change],
        moves: &[(TreePath, Vec<Move>)],
    ) -> Result<Vec<Change>> {
        let mut edits: Vec<Edit> = changes.iter().cloned().map(Edit::from).collect();
        for (dir, moves) in moves {
            let lowered = Lowering {
                target: &tree.descend(dir)?,
                blobs: &self.engine.home.blobs,
                may_advance: &|_, _| false,
            }
            .lower(moves)?;
            edits.extend(lowered.changes.into_iter().map(Edit::from));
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
