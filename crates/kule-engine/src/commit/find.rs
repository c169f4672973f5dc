//! Which commit an undo or a redo means.

use std::collections::BTreeSet;

use super::Commit;
use crate::{Area, Engine, Error, Place, Result, escape, shown};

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
}
