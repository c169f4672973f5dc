//! Effects on a repository, by their meaning.

use std::collections::{BTreeSet, HashSet};
use std::io::ErrorKind;

use kule_git::{
    Entry, Held, History, Id, Move, Objects, RefKind, Refs, Repository, Restaged, Stashed, Target,
    stashed_only_in,
};
use kule_policy::{GitKind, Judgement, Verdict};
use kule_tree::{Difference, Hash, TreePath, View, count_markers, escape};

use super::effect::{change_word, part_name};
use super::judge::git_kind;
use super::{Effect, GitEffect, Review, Subject};
use crate::{Result, count};

/// Stands for a rule where Kule cannot tell what a change to a repository means.
pub(super) const UNREADABLE: &str = "unreadable-repository";

pub(super) const MARKERS: &str = "conflict-markers";

const MAX_COMMITS_LISTED: usize = 10;
const MAX_PATHS_LISTED: usize = 50;

impl Review {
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
            let notes = self.notes(&file)?;
            let git = GitEffect {
                in_unit: false,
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

/// The verdict on what commits or the index hold, and the lines that tell of it.
struct Holdings {
    judgement: Judgement,
    notes: Vec<String>,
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

    /// `told` are the tips whose commits an earlier effect has listed.
    fn moved(
        &self,
        change: &Move,
        name: &TreePath,
        (old, new): (&Option<Target>, &Option<Target>),
        told: &mut HashSet<Option<Id>>,
    ) -> Read<Effect> {
        let (kind, short) = RefKind::of(name);
        let (from, tip) = (self.old_refs.resolve(name), self.new_refs.resolve(name));
        let is_symbolic = matches!(new, Some(Target::Symbolic(_)));

        // What a remote has is not the task's work, and can be a whole history.
        let history = if kind == RefKind::Remote {
            History::default()
        } else {
            self.objects.history(from, tip, self.known())?
        };

        let mut meaning = match (old, new) {
            (Some(old), Some(new)) => vec![format!("{old} → {new}")],
            (None, Some(new)) => vec![format!("{} {new}", if is_symbolic { "on" } else { "at" })],
            (old, None) => old.iter().map(|old| format!("was {old}")).collect(),
        };
        if !is_symbolic && kind != RefKind::Remote {
            meaning.extend((from.is_some() && tip.is_some()).then(|| match history.dropped {
                0 => "fast-forward".to_owned(),
                dropped => format!("drops {}", count(dropped, "commit")),
            }));
            meaning.extend((history.gained > 0).then(|| count(history.gained, "commit")));
        }
        let checkout = if kind == RefKind::Head { name.parent() } else { self.checkout_on(name)? };
        let Holdings { judgement: contents, notes: held } =
            self.holdings(&checkout, history.held.as_ref())?;
        // The branch that HEAD now names tells of its own commits.
        let notes = if is_symbolic
            || kind == RefKind::Remote
            || !told.insert(history.fresh.first().map(|commit| commit.id))
        {
            Vec::new()
        } else {
            [self.commit_notes(&history), held].concat()
        };

        let kind = match kind {
            RefKind::Head => GitKind::Head,
            RefKind::Branch => GitKind::Branch,
            RefKind::Tag => GitKind::Tag,
            RefKind::Remote | RefKind::Other => GitKind::OtherRef,
        };
        let is_forward = new.is_some() && history.dropped == 0;
        let judgement =
            self.review.judge.git(kind, short, is_forward, contents.verdict == Verdict::Pass)?;
        let name = format!("{}{}", part_name(kind), escape(short));
        let git = GitEffect {
            meaning: meaning.join(", "),
            tip,
            ..unit_effect(self.repository, name, change_word(old, new), change)?
        };
        Ok(Effect::new(Subject::Git(git.into()), with_denial(judgement, contents), notes))
    }

    fn known(&self) -> &[Id] {
        self.known.get_or_init(|| self.old_refs.tips(&["refs"], true).unwrap_or_default())
    }

    fn stashed(&self, change: &Move, old: &[Stashed], new: &[Stashed]) -> Read<Effect> {
        let mut judgement =
            self.review.judge.git(GitKind::OtherRef, b"refs/stash", false, false)?;
        let mut notes: Vec<String> = stashed_only_in(old, new)
            .map(|entry| format!("drops {:.100}", escape(entry.message())))
            .collect();
        for entry in stashed_only_in(new, old) {
            let held = self.objects.history(None, Some(entry.id), self.known())?.held;
            let Holdings { judgement: contents, notes: holds } =
                self.holdings(&TreePath::root(), held.as_ref())?;
            notes.extend(
                [format!("adds {:.100}", escape(entry.message()))].into_iter().chain(holds),
            );
            judgement = with_denial(judgement, contents);
        }
        let git = unit_effect(
            self.repository,
            "stash".into(),
            change_word(&old.first(), &new.first()),
            change,
        )?;
        Ok(Effect::new(Subject::Git(git.into()), judgement, notes))
    }

    /// Judges a file that a commit or the index holds.
    fn judge_held(
        &self,
        path: &TreePath,
        old: Option<Entry>,
        new: Option<Entry>,
    ) -> Read<Judgement> {
        let markers = |entry: Option<Entry>| {
            std::io::Result::Ok(
                entry
                    .map(|entry| self.objects.text(entry))
                    .transpose()?
                    .flatten()
                    .map_or(0, |text| count_markers(&text)),
            )
        };
        if self.review.was_marked && markers(new)? > markers(old)? {
            return Ok(Judgement { verdict: Verdict::Deny, rules: vec![MARKERS.into()] });
        }
        Ok(self.review.judge.held(path, old, new)?)
    }

    /// The checkout that is on a branch, or else the main one.
    fn checkout_on(&self, branch: &TreePath) -> Read<TreePath> {
        let heads = self.new_refs.heads()?;
        Ok(heads
            .iter()
            .find(|(_, target)| matches!(target, Target::Symbolic(name) if name == branch))
            .map(|(head, _)| head.parent())
            .unwrap_or_default())
    }

    fn commit_notes(&self, history: &History) -> Vec<String> {
        let line = |commit: &kule_git::Commit| {
            format!("{} {:.100}", commit.id.short(), escape(&commit.subject))
        };
        let mut notes = listed(history.fresh.iter().map(line), MAX_COMMITS_LISTED, "commit");
        if self.review.look.config.signs_commits
            && history.fresh.iter().any(|commit| !commit.is_signed)
        {
            notes.push(
                "unsigned, though your git config signs commits: a task has no signing key".into(),
            );
        }
        notes
    }

    fn holdings(&self, checkout: &TreePath, held: Option<&BTreeSet<Held>>) -> Read<Holdings> {
        let Some(held) = held else {
            return Ok(Holdings {
                judgement: Judgement { verdict: Verdict::Ask, rules: Vec::new() },
                notes: vec!["holds too many changes to list".into()],
            });
        };
        let (top, work_tree) = self.work_tree(checkout)?;
        let mut judgement = Judgement { verdict: Verdict::Pass, rules: Vec::new() };
        let mut unreviewed = std::collections::BTreeMap::new();
        for held in held {
            let path = top.join(held.path.as_bytes());
            let one = self.judge_held(&path, held.old, held.new)?;
            let is_reviewed = self.is_reviewed(&path) && held.is_in(&work_tree)?;
            if let Some(entry) = held.new.filter(Entry::is_submodule) {
                unreviewed.insert(
                    path.clone(),
                    (
                        std::cmp::Reverse(one.verdict),
                        format!("points the submodule {path} at {}", entry.id.short()),
                    ),
                );
            // The deletion of a file that an earlier commit added is told with that addition.
            } else if !is_reviewed && (held.new.is_some() || !unreviewed.contains_key(&path)) {
                let what = match held.new {
                    None => "deletes",
                    Some(_) if self.is_reviewed(&path) => "holds another version of",
                    Some(_) => "holds",
                };
                let verdict = if one.verdict == Verdict::Pass {
                    String::new()
                } else {
                    format!(" ({}: {})", one.verdict, one.rules.join(", "))
                };
                unreviewed.insert(
                    path.clone(),
                    (
                        std::cmp::Reverse(one.verdict),
                        format!("{what} {path}, which the reviewed files do not{verdict}"),
                    ),
                );
            }
            judgement = judgement.and(one);
        }
        let mut unreviewed: Vec<_> = unreviewed.into_values().collect();
        unreviewed.sort_by_key(|(verdict, _)| *verdict);
        Ok(Holdings {
            judgement,
            notes: listed(unreviewed.into_iter().map(|(_, line)| line), MAX_PATHS_LISTED, "path"),
        })
    }

    /// Whether the review has an effect at `path`.
    fn is_reviewed(&self, path: &TreePath) -> bool {
        self.review.look.meaning.files.binary_search_by(|change| change.path.cmp(path)).is_ok()
    }

    /// A checkout's files and where they are. One that lies outside the task has none.
    fn work_tree(&self, checkout: &TreePath) -> Read<(TreePath, View)> {
        let after = &self.review.look.after;
        let top = self
            .review
            .layout
            .work_tree_of(after, &self.repository.dir.join(checkout.as_bytes()))?;
        Ok(top
            .map(|top| after.descend(&top).map(|files| (top, files)))
            .transpose()?
            .unwrap_or_default())
    }

    fn staged(&self, checkout: &TreePath, entries: &[Restaged]) -> Read<Vec<Effect>> {
        let head = checkout.join("HEAD");
        let paths: Vec<TreePath> = entries
            .iter()
            .map(|entry| {
                TreePath::new(entry.path.strip_suffix(b"/").unwrap_or(&entry.path))
                    .unwrap_or_default()
            })
            .collect();
        let committed = self
            .new_refs
            .resolve(&head)
            .map(|commit| self.objects.entries_in(commit, &paths))
            .transpose()?;
        let has_moved = self.new_refs.resolve(&head) != self.old_refs.resolve(&head);
        let (top, work_tree) = self.work_tree(checkout)?;
        let mut effects = Vec::new();
        for (at, (entry, path)) in entries.iter().zip(paths).enumerate() {
            let is_as_committed =
                entry.plain() == Some(committed.as_ref().and_then(|committed| committed[at]));
            // An index that follows HEAD is part of the move of HEAD.
            if is_as_committed && has_moved {
                continue;
            }
            let (full, new) = (top.join(path.as_bytes()), entry.plain().unwrap_or(entry.before()));
            let contents = self.judge_held(&full, entry.before(), new)?;
            let is_the_file =
                entry.plain().is_some() && Held { path, old: None, new }.is_in(&work_tree)?;
            let judgement = self.review.judge.git(
                GitKind::Staged,
                full.as_bytes(),
                false,
                is_the_file && contents.verdict == Verdict::Pass,
            )?;
            let meaning = match entry.plain() {
                None => "in conflict, or flagged so that git hides its changes",
                _ if is_as_committed => "no longer staged",
                _ if is_the_file => "",
                Some(None) => "removed from the index, and still in the folder",
                Some(Some(_)) => "with content that the file does not have",
            };
            let change = if entry.plain().is_some() {
                change_word(&entry.before(), &new)
            } else {
                "modified"
            };
            let git = GitEffect {
                meaning: meaning.into(),
                ..unit_effect(
                    self.repository,
                    format!("staged {}", escape(&entry.path)),
                    change,
                    &(checkout, entry),
                )?
            };
            effects.push(Effect::new(
                Subject::Git(git.into()),
                with_denial(judgement, contents),
                Vec::new(),
            ));
        }
        Ok(effects)
    }
}

/// What is denied as a file does not go in by way of git either.
fn with_denial(judgement: Judgement, contents: Judgement) -> Judgement {
    if contents.verdict == Verdict::Deny { judgement.and(contents) } else { judgement }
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
