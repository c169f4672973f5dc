//! A task's effects, and what the user does with them. Each act names the digest that they saw.

use std::sync::Arc;

use kule_engine::{
    Area, Choice, Effect, Engine, Errand, Error, MAX_PATIENCE, Openings, Pick, Prefer, Result,
    Review, Subject, Task, TreePath, Verdict, Verification, escape,
};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{OfTask, changed_since_shown, find};
use crate::Daemon;

/// One state of a task's copy, or of one of its homes.
#[derive(Deserialize, TS)]
pub struct Seen {
    task: String,
    home: Option<String>,
    digest: String,
}

#[derive(Serialize, TS)]
pub struct TaskReview {
    /// The copy, and then each home that has changes.
    areas: Vec<AreaReview>,
    ignored: Vec<String>,
    checks: Verification,
    /// Other tasks with work on the same paths, each with those.
    shared: Vec<(String, Vec<String>)>,
}

#[derive(Serialize, TS)]
pub struct AreaReview {
    home: Option<String>,
    digest: String,
    effects: Vec<EffectRow>,
    conflicts: Vec<String>,
    /// The folder has changed these too, and they merge.
    merged: Vec<String>,
}

/// Its place in the list is its number.
#[derive(Serialize, TS)]
pub struct EffectRow {
    /// A path, or a part of a repository.
    name: String,
    from: Option<String>,
    is_git: bool,
    change: &'static str,
    #[ts(type = "\"pass\" | \"ask\" | \"deny\"")]
    verdict: Verdict,
    rules: Vec<String>,
    reason: Option<String>,
    notes: Vec<String>,
}

#[derive(Deserialize, TS)]
pub struct Commit {
    seen: Seen,
    /// Effects by number, each whole or with the numbers of some hunks.
    picks: Vec<(usize, Option<Vec<usize>>)>,
    /// The user approves those that ask.
    approve: bool,
    /// The name of a new branch to put them on, and its message.
    #[ts(optional)]
    branch: Option<(String, String)>,
}

#[derive(Serialize, TS)]
pub struct Committed {
    commit: Option<String>,
    files: usize,
    /// Folders of packages that stay in the task.
    left_behind: Vec<String>,
}

#[derive(Deserialize, TS)]
pub struct Rollback {
    seen: Seen,
    effects: Vec<usize>,
    /// The user agrees to lose the effects that go along with these.
    #[ts(optional)]
    along: Option<bool>,
}

#[derive(Serialize, TS)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum RolledBack {
    /// `step` holds what was thrown away. A home has none.
    Done { step: Option<u32> },
    /// Nothing was done, since these would go along: a folder and a repository go back whole.
    Wider { along: Vec<String> },
}

#[derive(Deserialize, TS)]
pub struct Sync {
    task: String,
    /// For what cannot be merged.
    #[ts(optional)]
    prefers_task: Option<bool>,
}

#[derive(Serialize, TS)]
pub struct Brought {
    files: usize,
    marked: Vec<String>,
    unresolved: Vec<String>,
}

impl Seen {
    pub(super) fn kept(&self, daemon: &Daemon, engine: &Engine) -> Result<Arc<Review>> {
        daemon.reviews.get(|review| self.is(review), || self.review(engine))
    }

    fn is(&self, review: &Review) -> bool {
        review.task.id == self.task
            && review.area.home() == self.home.as_deref()
            && review.digest() == self.digest
    }

    /// Fails unless it is still so.
    fn review(&self, engine: &Engine) -> Result<Review> {
        let task = find(engine, &self.task)?;
        let reviews = if self.home.is_some() {
            engine.review_homes(&task)?
        } else {
            vec![engine.review(&task)?]
        };
        reviews
            .into_iter()
            .find(|review| self.is(review))
            .ok_or_else(|| changed_since_shown("the task"))
    }
}

pub fn show(daemon: &Daemon, engine: &mut Engine, OfTask { task }: OfTask) -> Result<TaskReview> {
    let task = find(engine, &task)?;
    let review = daemon.reviews.get(|_| false, || engine.review(&task))?;
    let outlook = engine.outlook(&review)?;
    let area = |review: &Review, outlook: &kule_engine::Outlook| AreaReview {
        home: review.area.home().map(Into::into),
        digest: review.digest().into(),
        effects: review.effects.iter().map(|effect| row(review, effect)).collect(),
        conflicts: texts(&outlook.conflicts),
        merged: texts(&outlook.merged),
    };
    let mut areas = vec![area(&review, &outlook)];
    for home in if outlook.home.is_empty() { Vec::new() } else { engine.review_homes(&task)? } {
        areas.push(area(&home, &engine.try_commit(&home)?));
    }
    Ok(TaskReview {
        areas,
        ignored: texts(review.ignored().iter().map(|ignored| &ignored.path)),
        shared: outlook
            .shared
            .iter()
            .map(|(task, paths)| (task.to_string(), texts(paths)))
            .collect(),
        checks: outlook.checks,
    })
}

fn row(review: &Review, effect: &Effect) -> EffectRow {
    let (name, from, meaning) = match &effect.subject {
        Subject::File(difference) => {
            (difference.path.to_string(), difference.from.as_ref().map(ToString::to_string), None)
        }
        Subject::Git(git) => (
            effect.to_string(),
            None,
            Some(git.meaning.clone()).filter(|meaning| !meaning.is_empty()),
        ),
    };
    EffectRow {
        name,
        from,
        is_git: matches!(effect.subject, Subject::Git(_)),
        change: effect.change(),
        verdict: effect.verdict,
        rules: effect.rules.iter().map(escape).collect(),
        reason: effect.rules.first().and_then(|rule| review.reason(rule)).map(escape),
        notes: meaning.into_iter().chain(effect.notes.iter().cloned()).collect(),
    }
}

pub fn commit(
    daemon: &Daemon,
    engine: &mut Engine,
    Commit { seen, picks, approve, branch }: Commit,
) -> Result<Committed> {
    daemon.reviews.forget();
    if seen.home.is_none() {
        on_errand(engine, &seen.task, |task, errand| engine.before_commit(task, errand))?;
    }
    let review = seen.review(engine)?;
    let picks = picks
        .into_iter()
        .map(|(number, hunks)| (number, hunks.map_or(Pick::Whole, Pick::Hunks)))
        .collect();
    let chosen = engine.choose(
        &review,
        &Choice { picks, approve, reviewed: Some(seen.digest), for_branch: branch.is_some() },
    )?;
    let receipt = match &branch {
        Some((name, message)) if review.area == Area::Workspace => engine.commit_to_branch(
            &chosen,
            name.trim(),
            Some(message.trim()).filter(|message| !message.is_empty()),
        )?,
        Some(_) => {
            return Err(Error::new(
                "changes in a home cannot go on a branch",
                "apply them, or throw them away",
            ));
        }
        None => engine.commit(&chosen)?,
    };
    Ok(Committed {
        files: receipt.as_ref().map_or(0, |receipt| receipt.paths.len()),
        commit: receipt.map(|receipt| receipt.commit.id),
        left_behind: texts(chosen.dependencies_left_behind().iter().map(|ignored| &ignored.path)),
    })
}

pub fn rollback(
    daemon: &Daemon,
    engine: &mut Engine,
    Rollback { seen, effects, along }: Rollback,
) -> Result<RolledBack> {
    daemon.reviews.forget();
    let review = seen.review(engine)?;
    let place = |effect: &Effect| match &effect.subject {
        Subject::File(difference) => difference.path.clone(),
        Subject::Git(git) => git.file.as_ref().map_or(&git.repository, |file| &file.path).clone(),
    };
    let paths: Vec<TreePath> =
        effects.iter().filter_map(|number| review.effects.get(*number)).map(place).collect();
    let is_all = paths.len() == review.effects.len();
    if paths.is_empty() {
        return Ok(RolledBack::Done { step: None });
    } else if !is_all && along != Some(true) {
        let others = review.select(&paths)?.into_iter().filter(|number| !effects.contains(number));
        let along = texts(others.map(|number| &review.effects[number]));
        if !along.is_empty() {
            return Ok(RolledBack::Wider { along });
        }
    }
    let step = match &review.area {
        Area::Workspace => {
            Some(engine.rollback(&review.task, if is_all { &[] } else { &paths })?.saved_in)
        }
        area => engine.discard_in_homes(&review.task, Some(area), &paths).map(|_| None)?,
    };
    Ok(RolledBack::Done { step })
}

pub fn sync(_: &Daemon, engine: &mut Engine, Sync { task, prefers_task }: Sync) -> Result<Brought> {
    let prefer = prefers_task.map(|task| if task { Prefer::Task } else { Prefer::Folder });
    let synced = engine.sync(&find(engine, &task)?, prefer, false)?;
    Ok(Brought {
        files: synced.paths.len(),
        marked: texts(&synced.marked),
        unresolved: texts(&synced.unresolved),
    })
}

pub fn verify(_: &Daemon, engine: &mut Engine, OfTask { task }: OfTask) -> Result<Verification> {
    on_errand(engine, &task, |task, errand| engine.verify_all(task, errand, &mut |_| {}))
}

fn on_errand<T>(
    engine: &Engine,
    task: &str,
    work: impl FnOnce(&Task, Errand<'_>) -> Result<T>,
) -> Result<T> {
    let openings = &Openings { patience: MAX_PATIENCE, ..Openings::default() };
    work(&find(engine, task)?, Errand { openings, is_cancelled: &|| false })
}

fn texts(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
