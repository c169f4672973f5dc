//! Effects on a repository, by their meaning.

mod holdings;
mod index;
mod refs;
mod reverts;

use std::collections::HashSet;
use std::io::ErrorKind;

use kule_git::{Id, Move, Objects, Refs, Repository, goes_with_refs};
use kule_policy::{Judgement, Verdict};
use kule_tree::{Difference, Hash, TreePath, View, escape};

use super::effect::{change_word, part_name};
use super::judge::git_kind;
use super::{Effect, GitEffect, Review, Subject};
use crate::{Result, count};

/// Stands for a rule where Kule cannot tell what a change to a repository means.
pub(super) const UNREADABLE: &str = "unreadable-repository";

pub(super) const MARKERS: &str = "conflict-markers";

pub(super) const PLACEHOLDERS: &str = "placeholders-in-git";

impl Review {
    /// The commit that the workspace's HEAD names in the base or in the copy.
    pub(crate) fn head_in(&self, tree: &View) -> Option<Id> {
        let (dir, checkout) =
            (self.layout.main_dir(), self.layout.checkout_of(&self.look.before).ok()??);
        let head = TreePath::root().join(checkout.below(&dir)?).join("HEAD");
        Refs::read(&tree.descend(&dir).ok()?).ok()?.resolve(&head)
    }

    pub(super) fn git_effects(&self, number: usize) -> Result<Vec<Effect>> {
        let repository = &self.look.meaning.repositories[number];
        let mut effects = Vec::new();
        let mut unreadable = repository.unreadable.clone();
        if !repository.moves.is_empty() {
            match Reader::new(self, repository).and_then(|reader| reader.effects()) {
                Ok(found) => effects = found,
                Err(Fault::Damaged(why)) => unreadable = Some(why),
                Err(Fault::Other(error)) => return Err(error),
            }
        }
        if let Some(why) = unreadable {
            let git = GitEffect {
                meaning: format!("cannot be applied: {}", escape(&why)),
                ..unit_effect(repository, "repository".into(), "modified", &why)?
            };
            effects.push(Effect::new(
                Subject::Git(git.into()),
                Judgement { verdict: Verdict::Deny, rules: vec![UNREADABLE.into()] },
                Vec::new(),
            ));
        }
        for (role, change) in &repository.files {
            let file = Difference {
                path: change.path.clone(),
                from: None,
                before: change.before.clone(),
                after: change.after.clone(),
            };
            let inside = change
                .path
                .below(&repository.dir)
                .filter(|rest| !rest.is_empty())
                .unwrap_or(b"folder's pointer");
            let name = format!(
                "{}{}",
                part_name(git_kind(*role)),
                escape(inside.strip_prefix(b"hooks/").unwrap_or(inside))
            );
            let mut notes = self.notes(&file)?;
            if let Some(format) = crate::masking::format_of(&file.path)
                && !self.lost_keys(format, &file)?.is_empty()
            {
                notes
                    .push("replaces or removes a login of yours, which the task saw masked".into());
            }
            let git = GitEffect {
                in_unit: goes_with_refs(&repository.dir, &change.path),
                file: Some(file),
                ..unit_effect(repository, name, change_word(&change.before, &change.after), change)?
            };
            effects.push(Effect::new(
                Subject::Git(git.into()),
                self.judge.git_file(*role, &change.path)?,
                notes,
            ));
        }
        Ok(effects)
    }
}

fn unit_effect(
    repository: &Repository,
    name: String,
    change: &'static str,
    exactly: &impl serde::Serialize,
) -> std::io::Result<GitEffect> {
    Ok(GitEffect {
        repository: repository.dir.clone(),
        name,
        meaning: String::new(),
        file: None,
        change,
        in_unit: true,
        tip: None,
        stashed: Vec::new(),
        hash: Hash::of_value(exactly)?,
    })
}

enum Fault {
    /// The task's repository is, which is an effect and no error.
    Damaged(String),
    Other(crate::Error),
}

type Read<T> = std::result::Result<T, Fault>;

struct Reader<'a> {
    review: &'a Review,
    repository: &'a Repository,
    old_refs: Refs,
    new_refs: Refs,
    objects: Objects,
    /// The tips of the base's history.
    known: std::cell::OnceCell<Vec<Id>>,
}

impl<'a> Reader<'a> {
    fn new(review: &'a Review, repository: &'a Repository) -> Read<Self> {
        let (before, after) = (
            review.look.before.descend(&repository.dir)?,
            review.look.after.descend(&repository.dir)?,
        );
        let objects = Objects::open(&after, &review.layout.real(&repository.dir))?;
        Ok(Self {
            review,
            repository,
            old_refs: Refs::read(&before)?,
            new_refs: Refs::read(&after)?,
            objects,
            known: Default::default(),
        })
    }

    fn effects(&self) -> Read<Vec<Effect>> {
        let mut effects = Vec::new();
        let mut told = HashSet::new();
        for change in &self.repository.moves {
            match change {
                Move::Ref { name, old, new } => {
                    effects.push(self.moved(change, name, (old, new), &mut told)?)
                }
                Move::Stash { old, new } => effects.push(self.stashed(change, old, new)?),
                Move::Index { checkout, entries } => {
                    effects.extend(self.staged(checkout, entries)?)
                }
            }
        }
        Ok(effects)
    }
}

fn listed(lines: impl ExactSizeIterator<Item = String>, most: usize, noun: &str) -> Vec<String> {
    let more = lines.len().saturating_sub(most);
    lines
        .take(most)
        .chain((more > 0).then(|| format!("and {}", count(more, &format!("more {noun}")))))
        .collect()
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidData | ErrorKind::FileTooLarge => Self::Damaged(error.to_string()),
            _ => Self::Other(error.into()),
        }
    }
}

impl From<crate::Error> for Fault {
    fn from(error: crate::Error) -> Self {
        Self::Other(error)
    }
}
