//! Applying reviewed work to the user's folder, and taking it back.

mod bases;
mod branch;
mod conflict;
mod database;
mod find;
mod outlook;
mod refresh;
mod repository;
mod transaction;
mod transfer;
mod undo;
mod unmask;
mod user_git;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use kule_git::{Layout, Move};
use kule_tree::{Change, Edit, Hash, Hashes, TreePath, View, random_hex};
use serde::{Deserialize, Serialize};

pub use self::conflict::Clashing;
use self::conflict::{check_markers, commit_conflict};
pub(crate) use self::database::guards;
pub use self::outlook::Outlook;
use self::repository::Unit;
use self::transaction::Folder;
pub(crate) use self::transaction::OpenJournal;
use self::transfer::{Fitted, Fitter, Transfer};
use crate::copy::Held;
use crate::history::{Action, Entry};
use crate::masking::Masker;
use crate::{Area, Chosen, Engine, Error, ErrorKind, Happening, Result, Review, path_text};

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: String,
    /// The task may have been removed.
    pub task: String,
    /// The user's home, if it came from one of the task's.
    pub workspace: PathBuf,
    pub undone: bool,
    pub area: Area,
}

/// What a commit, an undo or a redo did.
#[derive(Debug)]
pub struct Receipt {
    pub commit: Commit,
    /// The files that were written or removed.
    pub paths: Vec<TreePath>,
    /// Those of them that combine both sides' changes.
    pub merged: Vec<TreePath>,
    /// Folders that stay because they hold other things.
    pub kept: Vec<TreePath>,
    /// Refs or an index changed.
    pub git: bool,
    /// The branch that it made or removed.
    pub branch: Option<String>,
}

/// All that it takes to undo a commit and to apply it again, with or without its task.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    linked: Option<OsString>,
    /// What it did to the user's folder. The sides that it replaced are its checkpoint.
    folder: Transfer,
    /// What it did to the task's base, which is the task's own side and never a merged result.
    base_changes: Vec<Change>,
    base_moves: Vec<(TreePath, Vec<Move>)>,
    branch: Option<String>,
}

impl Engine {
    /// Applies what was chosen, wholly or not at all. `None` if that is nothing.
    pub fn commit(&self, chosen: &Chosen<'_>) -> Result<Option<Receipt>> {
        let review = chosen.review;
        if chosen.taken.is_empty() {
            return Ok(None);
        }
        let (held, folder) = self.open_for(chosen)?;
        let fitted = fit(chosen, &folder.view, &folder.masker, None)?;
        let conflict = |clashes| commit_conflict(review, clashes);
        let planned = folder.plan(fitted, &conflict)?;

        let commit = self.new_commit(review)?;
        let mut base = review.look.base.clone();
        let absorbed = || {
            chosen
                .repositories
                .iter()
                .flat_map(|repository| {
                    // What the task has pruned stays in the base, whose refs an undo moves back.
                    let objects = repository.dir.join("objects");
                    let all = repository.objects.iter().chain(&repository.rest);
                    all.filter(move |change| {
                        change.after.is_some() || !change.path.starts_with(&objects)
                    })
                })
                .chain(&chosen.changes)
        };
        base.take_in_unfitted(&review.look.before, absorbed())?;
        base.commits.insert(commit.id.clone());
        let record = Record {
            linked: review.layout.linked.clone().map(Into::into),
            folder: planned.done.clone(),
            base_changes: chosen.changes.clone(),
            base_moves: chosen
                .repositories
                .iter()
                .map(|repository| (repository.dir.clone(), repository.moves.clone()))
                .collect(),
            branch: None,
        };
        let receipt = planned.receipt(commit, None);
        let saved = absorbed().filter_map(|change| change.after.as_ref()?.hash());
        folder.apply(
            &planned,
            review.contents(),
            saved,
            &conflict,
            Some(receipt.entry(Action::Commit).approving(chosen)),
            || {
                held.set_base(&base)?;
                self.record_commit(&receipt, &record)
            },
        )?;
        Ok(Some(receipt))
    }

    /// Locks a review's task and its folder, if the base is still the one that was reviewed.
    fn open_for<'a>(&'a self, chosen: &Chosen<'a>) -> Result<(Held<'a>, Folder<'a>)> {
        let review = chosen.review;
        let (held, id) = (self.hold(&review.task)?.in_area(review.area.clone()), &review.task.id);
        if held.base_id()? != review.look.base_id {
            let message = format!(
                "another command has changed task {id} since this review, so nothing was applied"
            );
            return Err(Error::new(
                message,
                format!("look again with `{}`", review.command("diff")),
            )
            .of_kind(ErrorKind::Held));
        }
        check_markers(chosen)?;
        Ok((held, self.open_folder(&review.layout)?))
    }

    fn new_commit(&self, review: &Review) -> Result<Commit> {
        loop {
            let id = random_hex(4)?;
            if self.store.commits_matching(&id)?.is_empty() {
                return Ok(Commit {
                    id,
                    task: review.task.id.clone(),
                    workspace: review.layout.workspace.clone(),
                    area: review.area.clone(),
                    undone: false,
                });
            }
        }
    }

    fn record_commit(&self, receipt: &Receipt, record: &Record) -> Result<()> {
        let Commit { id, task, area, .. } = &receipt.commit;
        let (id, files) = (id.clone(), receipt.paths.len());
        self.store.put_commit(&receipt.commit, record)?;
        self.store.note(
            task,
            &match area {
                Area::Workspace => Happening::Commit { id, files, branch: receipt.branch.clone() },
                Area::Home(_) => Happening::HomeApply { id, files },
            },
        )
    }
}

/// Fits what was chosen to the user's folder as it is now.
fn fit(
    chosen: &Chosen<'_>,
    folder: &View,
    masker: &Arc<Masker>,
    trial: Option<&Hashes>,
) -> Result<Fitted> {
    let review = chosen.review;
    let (edits, clashes) = match &review.landing {
        Some(landing) => landing.edits(&chosen.changes),
        None => (chosen.changes.iter().cloned().map(Edit::from).collect(), Vec::new()),
    };
    let transfer = Transfer {
        edits,
        guards: guards(&chosen.changes, &review.look.before, review.contents())?,
        units: Unit::all_of(chosen)?,
        new_repositories: Vec::new(),
    };
    let fitter = Fitter {
        layout: &review.layout,
        folder,
        contents: review.contents(),
        task: Some((review, masker)),
        trial,
    };
    let mut fitted = fitter.fit(&transfer)?;
    fitted.clashes.extend(clashes);
    Ok(fitted)
}

impl Record {
    fn layout(&self, commit: &Commit) -> Layout {
        Layout { workspace: commit.workspace.clone(), linked: self.linked.clone().map(Into::into) }
    }

    /// The blobs that it may need.
    pub fn hashes(&self) -> impl Iterator<Item = Hash> {
        self.folder.hashes().chain(self.base_changes.iter().flat_map(Change::hashes))
    }
}

impl Receipt {
    fn entry(&self, action: Action) -> Entry {
        Entry {
            task: Some(self.commit.task.clone()),
            commit: Some(self.commit.id.clone()),
            paths: self.paths.iter().map(|path| path_text(path.as_path())).collect(),
            detail: self.branch.as_ref().map(|name| format!("branch {name}")),
            ..Entry::new(action, Some(&self.commit.workspace))
        }
    }
}

impl Entry {
    fn approving(self, chosen: &Chosen<'_>) -> Self {
        let included =
            chosen.review.included.iter().map(|ignored| format!("{} (ignored)", ignored.path));
        Self {
            digest: Some(chosen.review.digest().into()),
            approved: chosen.asking().map(ToString::to_string).chain(included).collect(),
            ..self
        }
    }
}
