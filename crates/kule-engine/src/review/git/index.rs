//! Changes to what is staged.

use kule_git::{Held, Restaged};
use kule_policy::{GitKind, Verdict};
use kule_tree::{TreePath, escape};

use super::holdings::with_denial;
use super::{Read, Reader, unit_effect};
use crate::review::effect::change_word;
use crate::{Effect, GitEffect, Subject};

impl Reader<'_> {
    pub(super) fn staged(&self, checkout: &TreePath, entries: &[Restaged]) -> Read<Vec<Effect>> {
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
