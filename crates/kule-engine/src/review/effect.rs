//! One difference between a task's base and its copy.

use std::fmt;
use std::io;

use kule_git::{Id, LINKED};
use kule_policy::{GitKind, Judgement, Verdict};
use kule_tree::{Difference, Hash, TreePath};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::covers_repository;
use crate::path_text;

#[derive(Clone, Debug)]
pub struct Effect {
    pub subject: Subject,
    pub verdict: Verdict,
    pub rules: Vec<String>,
    /// What it means, in lines that are safe to print: packages added, commits made.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Subject {
    File(Difference),
    Git(Box<GitEffect>),
}

#[derive(Clone, Debug)]
pub struct GitEffect {
    /// The git folder.
    pub repository: TreePath,
    /// Such as `branch main`. Safe to print, like `meaning`.
    pub name: String,
    /// Such as `8b5ec1d → ad08c52, fast-forward, 2 commits`.
    pub meaning: String,
    /// For a hook or a setting, its file.
    pub file: Option<Difference>,
    pub(crate) change: &'static str,
    /// It applies only with the repository's other refs and its index.
    pub(crate) in_unit: bool,
    /// The commit that a ref moves to, if its history was judged.
    pub(crate) tip: Option<Id>,
    /// For a stash that is denied, the files whose changes it has taken in, in path order.
    pub(crate) stashed: Vec<TreePath>,
    /// Of exactly what it does.
    pub(crate) hash: Hash,
}

impl Effect {
    pub(super) fn new(
        subject: Subject,
        Judgement { verdict, rules }: Judgement,
        notes: Vec<String>,
    ) -> Self {
        Self { subject, verdict, rules, notes }
    }

    /// `created`, `modified`, `deleted` or `moved`.
    pub fn change(&self) -> &'static str {
        match &self.subject {
            Subject::File(Difference { from: Some(_), .. }) => "moved",
            Subject::File(Difference { before, after, .. }) => change_word(before, after),
            Subject::Git(git) => git.change,
        }
    }

    /// The file that changes, if the effect is one.
    pub fn difference(&self) -> Option<&Difference> {
        match &self.subject {
            Subject::File(difference) => Some(difference),
            Subject::Git(git) => git.file.as_ref(),
        }
    }

    /// The file that it creates, or moves to.
    pub(crate) fn new_file(&self) -> Option<&TreePath> {
        let Subject::File(Difference { path, from, before, after }) = &self.subject else {
            return None;
        };
        let is_file = after.as_ref().is_some_and(|node| !node.is_folder());
        (is_file && (before.is_none() || from.is_some())).then_some(path)
    }

    /// The one path that it changes, or the two of a move.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.difference()
            .into_iter()
            .flat_map(|difference| difference.from.iter().chain([&difference.path]))
    }

    pub(super) fn is_under(&self, top: &TreePath) -> bool {
        match &self.subject {
            Subject::File(_) => self.paths().any(|path| path.starts_with(top)),
            Subject::Git(git) => {
                covers_repository(std::slice::from_ref(top), &git.repository)
                    || (kule_git::is_in_git(top) && self.paths().any(|path| path.starts_with(top)))
            }
        }
    }

    /// Differs if the content does.
    pub(super) fn mark(&self, area: &crate::Area) -> io::Result<Hash> {
        match &self.subject {
            Subject::File(difference) => Hash::of_value(&(area, difference)),
            Subject::Git(git) => Hash::of_value(&(area, &git.repository, git.hash)),
        }
    }
}

pub(super) fn change_word<T>(before: &Option<T>, after: &Option<T>) -> &'static str {
    match (before, after) {
        (None, _) => "created",
        (_, None) => "deleted",
        _ => "modified",
    }
}

pub(super) fn part_name(kind: GitKind) -> &'static str {
    match kind {
        GitKind::Hook => "hook ",
        GitKind::Branch => "branch ",
        GitKind::Tag => "tag ",
        GitKind::OtherRef => "ref ",
        GitKind::Staged => "staged ",
        GitKind::Head | GitKind::Config | GitKind::Redirect => "",
    }
}

/// What the effect is about: a path, or a part of a repository.
impl fmt::Display for Effect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Subject::File(Difference { path, from: Some(from), .. }) => {
                write!(out, "{from} → {path}")
            }
            Subject::File(Difference { path, before, after, .. }) => {
                write!(
                    out,
                    "{path}{}",
                    if after.as_ref().or(before.as_ref()).is_some_and(|node| node.is_folder()) {
                        "/"
                    } else {
                        ""
                    }
                )
            }
            Subject::Git(git)
                if [".git", LINKED]
                    .iter()
                    .any(|own| git.repository.as_bytes() == own.as_bytes()) =>
            {
                write!(out, "git {}", git.name)
            }
            Subject::Git(git) => write!(out, "git {} (in {})", git.name, git.repository),
        }
    }
}

impl Serialize for Effect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        match &self.subject {
            Subject::File(Difference { path, from, .. }) => {
                map.serialize_entry("path", &path_text(path.as_path()))?;
                from.iter()
                    .try_for_each(|from| map.serialize_entry("from", &path_text(from.as_path())))?;
            }
            Subject::Git(git) => {
                map.serialize_entry("git", &git.name)?;
                map.serialize_entry("repository", &path_text(git.repository.as_path()))?;
                map.serialize_entry("meaning", &git.meaning)?;
            }
        }
        map.serialize_entry("change", self.change())?;
        map.serialize_entry("verdict", &self.verdict)?;
        map.serialize_entry("rules", &self.rules)?;
        map.serialize_entry("notes", &self.notes)?;
        map.end()
    }
}
