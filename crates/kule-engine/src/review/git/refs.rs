//! Moves of branches, tags, HEAD and the stash.

use std::collections::HashSet;

use kule_git::{History, Id, Move, RefKind, Stashed, Target, stashed_only_in};
use kule_policy::{GitKind, Verdict};
use kule_tree::{TreePath, escape};

use super::holdings::{Holdings, with_denial};
use super::{PLACEHOLDERS, Read, Reader, listed, unit_effect};
use crate::review::effect::{change_word, part_name};
use crate::{Effect, GitEffect, Subject, count};

const MAX_COMMITS_LISTED: usize = 10;

impl Reader<'_> {
    /// `told` are the tips whose commits an earlier effect has listed.
    pub(super) fn moved(
        &self,
        change: &Move,
        name: &TreePath,
        (old, new): (&Option<Target>, &Option<Target>),
        told: &mut HashSet<Option<Id>>,
    ) -> Read<Effect> {
        let (kind, short) = RefKind::of(name);
        let (from, tip) = (self.old_refs.resolve(name), self.new_refs.resolve(name));
        let is_symbolic = matches!(new, Some(Target::Symbolic(_)));

        let history = self.history(kind, from, tip)?;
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
            // An amend mends only the last commit, and a rebase would remove the masked file.
            let is_stuck =
                kind == RefKind::Branch && contents.rules.iter().any(|rule| rule == PLACEHOLDERS);
            let way_out = history.start().filter(|_| is_stuck).map(|from| {
                format!(
                    "on this branch, `git reset {}` takes the commits back and keeps their files",
                    from.short()
                )
            });
            [self.commit_notes(&history), held, Vec::from_iter(way_out)].concat()
        };

        // What a remote's branch holds is not judged, so it cannot stand for those commits.
        let tip = tip.filter(|_| kind != RefKind::Remote);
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

    fn history(&self, kind: RefKind, from: Option<Id>, tip: Option<Id>) -> Read<History> {
        // What a remote has is not the task's work, and can be a whole history.
        if kind == RefKind::Remote {
            return Ok(History::default());
        }
        if let (RefKind::Tag | RefKind::Other, Some(tip)) = (kind, tip)
            && let head = self.old_refs.resolve(&TreePath::root().join("HEAD"))
            && let Some(content) = self.objects.bare_content(tip, head)?
        {
            return Ok(content);
        }
        Ok(self.objects.history(from, tip, self.known())?)
    }

    fn known(&self) -> &[Id] {
        self.known.get_or_init(|| self.old_refs.tips(&["refs"], true).unwrap_or_default())
    }

    pub(super) fn stashed(&self, change: &Move, old: &[Stashed], new: &[Stashed]) -> Read<Effect> {
        let mut judgement =
            self.review.judge.git(GitKind::OtherRef, b"refs/stash", false, false)?;
        let mut notes: Vec<String> = stashed_only_in(old, new)
            .map(|entry| format!("drops {:.100}", escape(entry.message())))
            .collect();
        let (top, mut stashed) = (self.work_tree(&TreePath::root())?.0, Vec::new());
        for entry in stashed_only_in(new, old) {
            let held = self.objects.history(None, Some(entry.id), self.known())?.held;
            let Holdings { judgement: contents, notes: holds } =
                self.holdings(&TreePath::root(), held.as_ref())?;
            notes.extend(
                [format!("adds {:.100}", escape(entry.message()))].into_iter().chain(holds),
            );
            judgement = with_denial(judgement, contents);
            stashed.extend(held.into_iter().flatten().map(|held| top.join(held.path.as_bytes())));
        }
        let git = unit_effect(
            self.repository,
            "stash".into(),
            change_word(&old.first(), &new.first()),
            change,
        )?;
        stashed.retain(|_| judgement.verdict == Verdict::Deny);
        stashed.sort();
        Ok(Effect::new(Subject::Git(GitEffect { stashed, ..git }.into()), judgement, notes))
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
}
