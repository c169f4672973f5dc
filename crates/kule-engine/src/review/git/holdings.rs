//! The files that commits or the index hold, which need not be those that were reviewed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use kule_git::{Entry, Held, Id, Objects, Refs, Repository};
use kule_policy::{Judgement, Verdict};
use kule_tree::{TreePath, View, count_markers};

use super::{MARKERS, PLACEHOLDERS, Read, Reader, listed};
use crate::Review;

const MAX_PATHS_LISTED: usize = 50;

/// The verdict on what commits or the index hold, and the lines that tell of it.
pub(super) struct Holdings {
    pub judgement: Judgement,
    pub notes: Vec<String>,
}

impl Reader<'_> {
    pub(super) fn holdings(
        &self,
        checkout: &TreePath,
        held: Option<&BTreeSet<Held>>,
    ) -> Read<Holdings> {
        let Some(held) = held else {
            return Ok(Holdings {
                judgement: Judgement { verdict: Verdict::Ask, rules: Vec::new() },
                notes: vec!["holds too many changes to list".into()],
            });
        };
        let (top, work_tree) = self.work_tree(checkout)?;
        let mut judgement = Judgement { verdict: Verdict::Pass, rules: Vec::new() };
        let mut unreviewed = BTreeMap::new();
        for held in held {
            let path = top.join(held.path.as_bytes());
            let one = self.judge_held(&path, held.old, held.new)?;
            let is_reviewed = self.is_reviewed(&path) && held.is_in(&work_tree)?;
            let submodule = held.new.filter(Entry::is_submodule);
            // The deletion of a file that an earlier commit added is told with that addition.
            let is_news = !is_reviewed && (held.new.is_some() || !unreviewed.contains_key(&path));
            let is_masked = self.is_masked(&path, held.new);
            let note = submodule
                .map(|entry| self.submodule_note(&path, entry.id))
                .or_else(|| is_masked.then(|| format!("holds {path} with placeholders, which git would write over your real values")))
                .or_else(|| is_news.then(|| self.unreviewed_note(&path, held, &one)));
            unreviewed.extend(note.map(|note| (path, (Reverse(one.verdict), note))));
            judgement = judgement.and(one);
        }
        let mut unreviewed: Vec<_> = unreviewed.into_values().collect();
        unreviewed.sort_by_key(|(verdict, _)| *verdict);
        Ok(Holdings {
            judgement,
            notes: listed(unreviewed.into_iter().map(|(_, line)| line), MAX_PATHS_LISTED, "path"),
        })
    }

    fn unreviewed_note(&self, path: &TreePath, held: &Held, judgement: &Judgement) -> String {
        let what = match held.new {
            None => "deletes",
            Some(_) if self.is_reviewed(path) => "holds another version of",
            Some(_) => "holds",
        };
        let verdict = match judgement.verdict {
            Verdict::Pass => String::new(),
            verdict => format!(" ({verdict}: {})", judgement.rules.join(", ")),
        };
        format!("{what} {path}, which the reviewed files do not{verdict}")
    }

    fn submodule_note(&self, path: &TreePath, commit: Id) -> String {
        let Review { look, layout, .. } = self.review;
        // A commit copies only the objects that refs need.
        let strands = |Repository { dir, .. }: &Repository| {
            let folder = look.after.descend(dir)?;
            let objects = Objects::open(&folder, &layout.real(dir))?;
            let tips = Refs::read(&folder)?.tips(&["refs"], true)?;
            std::io::Result::Ok(
                !objects.user_has(commit) && !objects.commits(&[commit], &tips)?.is_empty(),
            )
        };
        let is_stranded = look
            .meaning
            .repositories
            .iter()
            .any(|other| other.dir != self.repository.dir && strands(other).unwrap_or(false));
        let warning = ", which would stay in the task: give it a branch in the submodule";
        format!(
            "points the submodule {path} at {}{}",
            commit.short(),
            if is_stranded { warning } else { "" }
        )
    }

    fn is_masked(&self, path: &TreePath, entry: Option<Entry>) -> bool {
        crate::masking::is_masked(&self.review.look.before, path)
            && matches!(entry.map(|entry| self.objects.text(entry)), Some(Ok(Some(text))) if kule_mask::has_placeholder(&text.0))
    }

    /// Whether the review has an effect at `path`.
    fn is_reviewed(&self, path: &TreePath) -> bool {
        self.review.look.meaning.files.binary_search_by(|change| change.path.cmp(path)).is_ok()
    }

    /// A checkout's files and where they are. One that lies outside the task has none.
    pub(super) fn work_tree(&self, checkout: &TreePath) -> Read<(TreePath, View)> {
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

    /// Judges a file that a commit or the index holds.
    pub(super) fn judge_held(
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
        if self.is_masked(path, new) && !self.is_masked(path, old) {
            return Ok(Judgement { verdict: Verdict::Deny, rules: vec![PLACEHOLDERS.into()] });
        }
        Ok(self.review.judge.held(path, old, new)?)
    }
}

/// What is denied as a file does not go in by way of git either.
pub(super) fn with_denial(judgement: Judgement, contents: Judgement) -> Judgement {
    if contents.verdict == Verdict::Deny { judgement.and(contents) } else { judgement }
}
