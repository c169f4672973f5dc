//! Taking a commit back, and applying it again.

use kule_git::is_in_git;
use kule_tree::{Clash, Contents, Edit, Mask, Saved};

use super::conflict::{Clashing, MARKED, conflict_error};
use super::transfer::Fitter;
use super::{Commit, Receipt, Record};
use crate::history::Action;
use crate::store::Durability;
use crate::trees::Trees;
use crate::{Allow, Area, Engine, Error, Happening, Result, Task, escape, few};

impl Engine {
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
        // What the user has added to a repository would be of no use without the rest of it.
        for (dir, _) in &record.folder.new_repositories {
            if planned.kept().any(|path| path == dir.join("objects") || path == dir.join("refs")) {
                return Err(conflict(vec![Clashing::new(
                    dir,
                    "the repository has new objects or refs",
                )]));
            }
        }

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
        let (_held_off, record) = (self.home.hold_off_gc()?, self.record(commit)?);
        let mut edits: Vec<Edit> = record
            .folder
            .edits
            .iter()
            .filter(|edit| !is_in_git(&edit.path))
            .map(Edit::reversed)
            .collect();
        // The record holds the folder's real files.
        let layout = record.layout(commit);
        let (masker, blobs) =
            (self.masker(&layout, &Trees::of_user(&layout)?)?, self.home.blobs.clone());
        let mut lost = Vec::new();
        for Edit { path, from, to } in &mut edits {
            let mask = |saved: &mut Option<Saved>| {
                let Some(saved) = saved else { return Result::Ok(Vec::new()) };
                let real = saved
                    .node
                    .hash()
                    .filter(|_| masker.covers(path))
                    .map(|hash| Contents { blobs: &blobs, snapshot: None }.read(path, hash))
                    .transpose()?;
                let masked = real.and_then(|real| masker.masked(path, &real));
                *saved = match &masked {
                    Some(masked) => {
                        blobs.put_file(&masked.text, saved.node.mode().unwrap_or(0o600))?.into()
                    }
                    None => saved.node.clone().into(),
                };
                Ok(masked.unwrap_or_default().secrets)
            };
            let (kept, mut replaced) = (mask(from)?, mask(to)?);
            replaced.retain(|old| {
                kept.iter().all(|new| (&new.key, &new.value) != (&old.key, &old.value))
            });
            if !replaced.is_empty() {
                let keys = few(replaced.iter().map(|old| escape(&old.key)));
                lost.push(Clashing::new(
                    path,
                    format!(
                        "had real values of {keys}, which only a plain `kule undo` brings back"
                    ),
                ));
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
                .chain(lost)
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
