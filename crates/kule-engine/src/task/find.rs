//! Which task a command means. It never guesses.

use std::path::Path;

use crate::{Engine, Error, ErrorKind, Pending, Place, Result, Task, escape, shown};

impl Engine {
    /// The task with this id, prefix or name. Without one, this folder's one task with pending work, else its newest.
    pub fn find_task(&self, typed: Option<&str>, place: &Place) -> Result<Task> {
        let Some(typed) = typed else { return self.usual_task(place) };
        self.named_task(typed, place, "`kule list` shows the tasks")
    }

    /// The task with this id, prefix or name. `hint` is for when there is none.
    pub fn named_task(&self, typed: &str, place: &Place, hint: &str) -> Result<Task> {
        let mut found =
            if typed.is_empty() { Vec::new() } else { self.store.tasks_matching(typed)? };
        let is_named = |task: &Task| task.name.as_deref() == Some(typed);
        let is_here = |task: &Task| {
            is_named(task) && place.enclosing().any(|folder| folder == task.workspace)
        };
        for is_better in [&is_named as &dyn Fn(&Task) -> bool, &is_here] {
            if found.iter().any(is_better) {
                found.retain(is_better);
            }
        }
        match found.len() {
            0 => Err(Error::new(
                format!("there is no task `{}`", escape(typed)),
                self.advice_from_inside().unwrap_or(hint),
            )),
            1 => Ok(found.remove(0)),
            _ => {
                let details: Vec<String> = found
                    .iter()
                    .map(|task| format!("{task} in {}", shown(&task.workspace)))
                    .collect();
                Err(Error::new(
                    format!("`{}` could be several tasks", escape(typed)),
                    "give its whole id",
                )
                .with_details(details))
            }
        }
    }

    fn usual_task(&self, place: &Place) -> Result<Task> {
        let mut tasks = self.tasks_here(place)?;
        let mut open = match &tasks[..] {
            [one, _, ..] => self.with_work(&one.workspace, None)?,
            _ => Vec::new(),
        };
        if open.len() < 2 {
            let task = open.pop().map(|(task, _)| task).or(tasks.pop());
            return task.map_or_else(|| Err(self.no_task_at(place)?), Ok);
        }
        let details: Vec<String> =
            open.iter().map(|(task, pending)| format!("{task}  {pending}")).collect();
        let error = Error::new(
            format!("{} tasks of this folder have work pending", open.len()),
            "name the one that you mean",
        );
        Err(error
            .with_details(details)
            .of_kind(ErrorKind::Ambiguous(open.into_iter().map(|(task, _)| task).collect())))
    }

    /// The folder may have had tasks under another name.
    fn no_task_at(&self, place: &Place) -> Result<Error> {
        let describe = |task: Task| {
            let pending = self.pending(&task).ok().filter(Pending::is_open)?;
            Some(format!("task {task} has {pending} for {}, which is gone", shown(&task.workspace)))
        };
        let stranded = Vec::from_iter(
            self.tasks()?.into_iter().filter(Task::is_stranded).filter_map(describe),
        );
        let hint = match stranded.is_empty() {
            true => "start one with `kule run PROMPT`, `kule exec -- COMMAND` or `kule new`",
            false => {
                "if you have moved this folder, move it back, or take the work with `kule diff TASK | git apply`; `kule new` starts a task here"
            }
        };
        Ok(Error::new(format!("{} has no task", shown(place.workspace())), hint)
            .with_details(stranded))
    }

    /// What to tell a user who runs Kule in a task. There `KULE_TASK` is set, and Kule's home is out of sight.
    pub fn advice_from_inside(&self) -> Option<&'static str> {
        let is_set = std::env::var_os("KULE_TASK").is_some_and(|task| !task.is_empty());
        (is_set && !self.store.is_on_disk()).then_some(
            "this is inside a task, where Kule sees none of them; use another terminal, or leave with `exit`",
        )
    }

    /// This folder's one task that has a run, if there is just one.
    pub fn running_task(&self, place: &Place) -> Result<Option<Task>> {
        let mut tasks = self.tasks_here(place)?;
        tasks.retain(|task| self.is_running(task));
        Ok(tasks.pop().filter(|_| tasks.is_empty()))
    }

    /// The tasks of the nearest enclosing workspace that has any, oldest first.
    pub fn tasks_here(&self, place: &Place) -> Result<Vec<Task>> {
        let mut lists =
            place.enclosing().map(|folder| self.store.tasks_in(folder).map(super::visible));
        lists.find(|tasks| !tasks.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
    }

    /// A workspace's tasks that have work pending, but for one. A damaged one stops no other.
    pub fn with_work(&self, workspace: &Path, but: Option<&Task>) -> Result<Vec<(Task, Pending)>> {
        let tasks = super::visible(self.store.changed_tasks_in(workspace)?).into_iter();
        let open = |task: Task| Some((self.pending(&task).ok().filter(Pending::is_open)?, task));
        let others = tasks.filter(|task| but.is_none_or(|but| but.id != task.id));
        Ok(others.filter_map(open).map(|(pending, task)| (task, pending)).collect())
    }
}
