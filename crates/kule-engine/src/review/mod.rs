//! What a task really changed, with the policy's verdict on each effect.

mod choose;
mod effect;
mod files;
mod git;
mod judge;
mod ties;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use itertools::Itertools;
use kule_git::Layout;
use kule_policy::Verdict;
use kule_tree::{
    Blobs, Change, Contents, Difference, Ignored, Lock, Node, Text, TreePath, View, database_files,
    logged_database,
};

pub use self::choose::{Choice, Chosen, Pick};
pub use self::effect::{Effect, GitEffect, Subject};
pub(crate) use self::judge::Judge;
use crate::copy::{Area, Held, Look};
use crate::home_layer::{self, Landing};
use crate::store::Durability;
use crate::{Engine, Error, Result, Step, Task};

/// A task's effects at one moment. It stays as it is while the task goes on, and a commit applies just these bytes.
pub struct Review {
    pub task: Task,
    pub area: Area,
    /// Files in path order, and then git.
    pub effects: Vec<Effect>,
    pub(crate) look: Look,
    pub(crate) layout: Layout,
    /// Ignored paths that the user asked for, which approves what is in them.
    pub included: Vec<Ignored>,
    /// Kule has written conflict markers in the task, so its files and commits may hold some.
    pub(crate) was_marked: bool,
    judge: Judge,
    /// For a home.
    pub(crate) landing: Option<Landing>,
    snapshot: View,
    blobs: Blobs,
    _held_off: Lock,
}

impl Engine {
    pub fn review(&self, task: &Task) -> Result<Review> {
        let held = self.hold(task)?;
        held.review(held.look()?, Vec::new())
    }

    /// Saves a step if the copy has changed, and reviews it, in one look.
    pub fn review_after(&self, task: &Task, label: &str) -> Result<(Review, Option<Step>)> {
        let held = self.hold(task)?;
        let look = held.look()?;
        let step = held.save_step(&look, label, Durability::Relaxed)?;
        Ok((held.review(look, Vec::new())?, step))
    }

    /// A review that has the ignored changes at or under `paths` too, or all of them.
    pub fn review_with_ignored(&self, task: &Task, paths: &[TreePath]) -> Result<Review> {
        let held = self.hold(task)?;
        let (unseen, mut included) = (held.spec.unseen(), Vec::new());
        if let Some(path) = paths.iter().find(|path| unseen.iter().any(|top| path.starts_with(top)))
        {
            return Err(Error::new(
                format!(
                    "{path} cannot be committed, since `skip` or `read_only` under [copy] in .kule/project.toml covers it"
                ),
                format!(
                    "copy it to another path with `kule exec {} -- cp -r …`, and commit that",
                    task.id
                ),
            ));
        }
        let Look { ignored, before, after, .. } = held.look()?;
        for ignored in ignored.into_iter().filter(|ignored| !unseen.contains(&ignored.path)) {
            let named = logged_database(&ignored.path, [&before, &after])
                .filter(|database| paths.contains(database));
            if paths.is_empty()
                || named.is_some()
                || paths.iter().any(|path| ignored.path.starts_with(path))
            {
                included.push(ignored);
            } else {
                included.extend(
                    paths
                        .iter()
                        .filter(|path| path.starts_with(&ignored.path))
                        .map(|path| Ignored { path: path.clone(), ..ignored }),
                );
            }
        }
        let tops: Vec<TreePath> = included.iter().map(|ignored| ignored.path.clone()).collect();
        held.review(held.look_including(&tops)?, included)
    }

    /// Notes that the user has seen these effects, so that `--approve` covers them as they are now.
    pub fn mark_shown<'a>(
        &self,
        review: &Review,
        effects: impl IntoIterator<Item = &'a Effect>,
    ) -> Result<()> {
        let asking = effects.into_iter().filter(|effect| effect.verdict == Verdict::Ask);
        self.store.add_marks(
            &review.task.id,
            &asking.map(|effect| effect.mark(&review.area)).collect::<std::io::Result<Vec<_>>>()?,
        )
    }
}

impl Held<'_> {
    pub fn review(&self, look: Look, included: Vec<Ignored>) -> Result<Review> {
        let layout = self.layout();
        let (mut judge, landing) = (
            self.engine.judge(&self.spec.layout(), self.task.allow)?,
            self.area.home().map(|_| {
                Landing::new(self.engine.validator(std::slice::from_ref(&self.task.workspace)))
            }),
        );
        if landing.is_some() {
            // What the user allowed was meant for the workspace.
            (judge.allowed, judge.context) = (kule_git::Globs::new(&[]), Default::default());
        }
        let mut review = Review {
            task: self.task.clone(),
            effects: Vec::new(),
            was_marked: self.was_marked()?,
            area: self.area.clone(),
            judge,
            landing,
            look,
            layout,
            included,
            snapshot: self.snapshot.clone(),
            blobs: self.engine.home.blobs.clone(),
            _held_off: self.engine.home.hold_off_gc()?,
        };
        review.effects = review.file_effects()?;
        // A repository that cannot be read has an effect of its own.
        for number in review.reverts().unwrap_or_default() {
            let note = "goes back to the version in HEAD, which drops your uncommitted edit";
            review.effects[number].notes.push(note.into());
        }
        for number in 0..review.look.meaning.repositories.len() {
            review.effects.extend(review.git_effects(number)?);
        }
        self.engine.keep_judgements(&review.judge);
        Ok(review)
    }
}

impl Review {
    /// Names exactly these effects and their content.
    pub fn digest(&self) -> &str {
        &self.look.digest
    }

    /// The strictest verdict.
    pub fn verdict(&self) -> Verdict {
        self.effects.iter().map(|effect| effect.verdict).max().unwrap_or(Verdict::Pass)
    }

    pub fn ignored(&self) -> &[Ignored] {
        &self.look.ignored
    }

    /// The folders that the task made, in path order, but for those inside another.
    pub fn new_folders(&self) -> impl Iterator<Item = &TreePath> {
        let is_new = |change: &&Change| {
            change.before.is_none() && change.after.as_ref().is_some_and(Node::is_folder)
        };
        let folders = self.look.meaning.files.iter().filter(is_new).map(|change| &change.path);
        folders.dedup_by(|top, path| path.starts_with(top))
    }

    /// The ignored folders in which the task has installed packages.
    pub(crate) fn installed(&self) -> impl Iterator<Item = &Ignored> {
        const INSTALLED: [&[u8]; 7] =
            [b"node_modules", b".venv", b"venv", b"vendor", b".yarn", b"__pypackages__", b"Pods"];
        self.ignored().iter().filter(|ignored| INSTALLED.contains(&ignored.path.name()))
    }

    /// Why a rule gives its verdict.
    pub fn reason(&self, rule: &str) -> Option<&str> {
        match rule {
            git::UNREADABLE => Some("Kule cannot apply it, so it stays in the task."),
            git::MARKERS => {
                Some("It holds conflict markers. Amend the commit, or stage the resolved file.")
            }
            git::PLACEHOLDERS => Some(
                "Git would write its placeholders over your real values. Take the masked file out of the commit, the stash or the index.",
            ),
            files::MASKED => Some(
                "Your copy of it holds secrets. A commit keeps those whose placeholders are untouched.",
            ),
            kule_policy::NO_RULE => Some("No rule lets it pass."),
            _ => home_layer::reason(rule).or_else(|| self.judge.policy.reason(rule)),
        }
    }

    /// The numbers of the effects at or under `path`.
    pub fn under(&self, path: &TreePath) -> impl Iterator<Item = usize> {
        (0..self.effects.len()).filter(|&number| self.effects[number].is_under(path))
    }

    /// The numbers of the effects at or under `paths`, or of all if there are none.
    pub fn select(&self, paths: &[TreePath]) -> Result<BTreeSet<usize>> {
        let mut selected =
            BTreeSet::from_iter(0..if paths.is_empty() { self.effects.len() } else { 0 });
        for path in paths {
            // A database may have changed only in its log.
            let trees = [&self.look.before, &self.look.after];
            let logs = database_files(path)
                .into_iter()
                .filter(|log| logged_database(log, trees).as_ref() == Some(path));
            let logs = Vec::from_iter(logs);
            let mut named = logs.iter().chain([path]).flat_map(|path| self.under(path)).peekable();
            named.peek().ok_or_else(|| unmatched(path, &self.task, self.ignored()))?;
            selected.extend(named);
        }
        Ok(selected)
    }

    /// Both sides of a difference, unless one is binary or too large.
    pub fn texts(&self, difference: &Difference) -> Result<Option<(Text, Text)>> {
        let before = Text::of(
            self.contents(),
            difference.from.as_ref().unwrap_or(&difference.path),
            difference.before.as_ref(),
        )?;
        Ok(before.zip(Text::of(self.contents(), &difference.path, difference.after.as_ref())?))
    }

    /// The bytes of a file on one side of a difference, unless it has more than `most`.
    pub fn content(&self, path: &TreePath, node: &Node, most: u64) -> Result<Option<Vec<u8>>> {
        match node {
            Node::File { size, hash, .. } if *size <= most => {
                Ok(Some(self.contents().read(path, *hash)?))
            }
            _ => Ok(None),
        }
    }

    /// Writes a patch that `git apply` takes.
    pub fn write_patch<'a>(
        &self,
        differences: impl IntoIterator<Item = &'a Difference>,
        out: &mut dyn Write,
    ) -> std::io::Result<()> {
        kule_git::write_patch(
            differences,
            self.contents(),
            &self.look.before.descend(&self.layout.main_dir())?,
            out,
        )
    }

    /// Whether a path went from ignored to reviewed because the user asked for it, or for its database.
    pub fn is_included(&self, path: &TreePath) -> bool {
        let is_under =
            |path: &TreePath| self.included.iter().any(|ignored| path.starts_with(&ignored.path));
        is_under(path)
            || logged_database(path, [&self.look.before, &self.look.after])
                .is_some_and(|database| is_under(&database))
    }

    pub(crate) fn contents(&self) -> Contents<'_> {
        Contents { blobs: &self.blobs, snapshot: Some(&self.snapshot) }
    }

    /// The folder that a commit writes in: the task's workspace, or the user's home.
    pub fn workspace(&self) -> &Path {
        &self.layout.workspace
    }

    /// The line that runs one of `status`, `diff`, `commit` and `rollback` on this area.
    pub fn command(&self, verb: &str) -> String {
        let (home, verb) = match (&self.area, verb) {
            (Area::Workspace, _) => ("", verb),
            (_, "commit") => ("home ", "apply"),
            (_, "rollback") => ("home ", "discard"),
            _ => ("home ", verb),
        };
        format!("kule {home}{verb} {}", self.task.id)
    }
}

/// Whether `paths` name a repository as a whole. The workspace's own is named only by `.git`,
/// so that `.` means its files.
pub(crate) fn covers_repository(paths: &[TreePath], dir: &TreePath) -> bool {
    let is_linked = |path: &TreePath| {
        path.as_bytes() == b".git" && dir.as_bytes() == kule_git::LINKED.as_bytes()
    };
    let is_own =
        dir.components().next().is_some_and(|top| kule_git::is_in_git(&TreePath::root().join(top)));
    paths
        .iter()
        .any(|path| is_linked(path) || (dir.starts_with(path) && !(path.is_root() && is_own)))
}

pub(crate) fn unmatched(path: &TreePath, task: &Task, ignored: &[Ignored]) -> Error {
    if ignored.iter().any(|ignored| path.starts_with(&ignored.path)) {
        return Error::new(
            format!("{path} is ignored, so it stays in task {}", task.id),
            format!("`kule commit {} --include-ignored -- {path}` applies it", task.id),
        );
    }
    Error::new(
        format!("task {} has no change at {path}", task.id),
        format!("`kule status {}` lists its changes", task.id),
    )
}
