//! Effects on files and folders.

use itertools::Itertools;
use kule_policy::{Judgement, Verdict};
use kule_tree::{Change, Difference, Kind, Node, escape, find_moves, try_map};

use super::{Effect, Review, Subject};
use crate::Result;
use crate::masking::{format_of, has_placeholder, is_masked};
use crate::steps::is_implied;

/// Stands for a rule, since no rule can pass an edit to a file that holds real secrets.
pub(super) const MASKED: &str = "masked-file";

impl Review {
    pub(super) fn file_effects(&mut self) -> Result<Vec<Effect>> {
        let changes = &self.look.meaning.files;
        let mut shown = Vec::new();
        for (at, change) in changes.iter().enumerate() {
            // A folder that comes or goes with its files is not worth a line, unless it is refused itself.
            if !is_implied(changes, at) || self.judge_change(change, None)?.verdict == Verdict::Deny
            {
                shown.push(change.clone());
            }
        }
        // Asking for an ignored path approves nothing outside it, so no move leads into one.
        let (included, others): (Vec<_>, Vec<_>) =
            shown.into_iter().partition(|change| self.is_included(&change.path));
        let differences: Vec<Difference> = find_moves(others)
            .into_iter()
            .merge_by(find_moves(included), |one, other| one.path < other.path)
            .collect();
        let is_lost = |difference: &&Difference| {
            difference.before.as_ref().is_some_and(|old| !old.is_folder())
                && difference.after.is_none()
        };
        self.judge.context.deleted_files =
            differences.iter().filter(is_lost).filter(|lost| !self.is_included(&lost.path)).count()
                as u64;
        try_map(&differences, |difference| self.file_effect(difference))
    }

    fn file_effect(&self, difference: &Difference) -> Result<Effect> {
        let judgements = difference
            .changes()
            .iter()
            .map(|change| self.judge_change(change, difference.before.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        let judgement = judgements
            .into_iter()
            .fold(Judgement { verdict: Verdict::Pass, rules: Vec::new() }, Judgement::and);
        let mut effect = Effect::new(
            Subject::File(difference.clone()),
            judgement.clone(),
            self.notes(difference)?,
        );
        let old_path = difference.from.as_ref().unwrap_or(&difference.path);
        let format = match self.landing {
            Some(_) => has_placeholder(&self.look.before, old_path)
                .then(|| kule_mask::Format::of_setting(old_path.name())),
            None => format_of(old_path).filter(|_| is_masked(&self.look.before, old_path)),
        };
        if let Some(format) = format {
            let masked = Judgement { verdict: Verdict::Ask, rules: vec![MASKED.into()] };
            // The first rule heads the effect, and in a home that it runs at start-up matters most.
            Judgement { verdict: effect.verdict, rules: effect.rules } =
                if self.landing.is_some() { judgement.and(masked) } else { masked.and(judgement) };
            let note = |key| format!("replaces or removes your real value of {}", escape(key));
            effect.notes.extend(self.lost_keys(format, difference)?.into_iter().map(note));
        }
        Ok(effect)
    }

    /// The keys whose placeholders an edit to a masked file takes out.
    pub(super) fn lost_keys(
        &self,
        format: kule_mask::Format,
        difference: &Difference,
    ) -> Result<Vec<String>> {
        let texts = self.texts(difference)?;
        let dropped = texts.map(|(old, new)| kule_mask::dropped_keys(format, &old.0, &new.0));
        Ok(dropped.unwrap_or_default())
    }

    fn judge_change(&self, change: &Change, origin: Option<&Node>) -> Result<Judgement> {
        let has_setgid = |mode: u32| mode & 0o2000 != 0;
        let inherits = match &change.after {
            Some(Node::Folder { mode }) if has_setgid(*mode) && change.path.parent().is_root() => {
                self.workspace()
                    .metadata()
                    .is_ok_and(|top| has_setgid(std::os::unix::fs::MetadataExt::mode(&top)))
            }
            Some(Node::Folder { mode }) if has_setgid(*mode) => self
                .look
                .after
                .node_at(&change.path.parent())?
                .and_then(|parent| parent.mode())
                .is_some_and(has_setgid),
            _ => false,
        };
        let judgement =
            self.judge.file(change, origin.filter(|_| change.before.is_none()), inherits)?;
        // A folder on the way is denied, or not, with the files in it.
        let is_file =
            [&change.before, &change.after].into_iter().flatten().any(|node| !node.is_folder());
        let in_home =
            self.landing.as_ref().filter(|_| is_file).and_then(|landing| landing.judge(change));
        Ok(in_home.into_iter().fold(judgement, |policy, own| own.and(policy)))
    }

    /// What a diff of the content would not show, or would bury.
    pub(super) fn notes(&self, difference: &Difference) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        match (&difference.before, &difference.after) {
            (Some(old), Some(new)) if old.kind() != new.kind() => {
                notes.push(format!("was a {}, is now a {}", noun(old), noun(new)))
            }
            (None, Some(new @ Node::Special { .. })) => notes.push(format!("a {}", noun(new))),
            (Some(old), Some(new)) if old.mode() != new.mode() => notes.push(format!(
                "mode {:o} → {:o}",
                old.mode().unwrap_or(0),
                new.mode().unwrap_or(0)
            )),
            (None, Some(Node::File { mode, .. })) if mode & 0o7111 != 0 => {
                notes.push(format!("mode {mode:o}"))
            }
            _ => {}
        }
        if let Some(Node::Symlink { target }) = &difference.after {
            notes.push(format!("points to {}", escape(target)));
        }
        if let Some((landing, change)) = self.landing.as_ref().zip(difference.changes().pop()) {
            notes.extend(
                landing
                    .of(&change)
                    .filter(|path| *path != change.path)
                    .map(|path| format!("goes to ~/{path}, where your link leads")),
            );
        }
        let is_manifest =
            kule_manifest::is_known(difference.path.name()) && !self.is_included(&difference.path);
        if is_manifest
            && difference.from.is_none()
            && let Some((before, after)) = self.texts(difference)?
        {
            notes.extend(
                kule_manifest::summarise(difference.path.name(), &before.0, &after.0)
                    .iter()
                    .map(escape),
            );
        }
        Ok(notes)
    }
}

fn noun(node: &Node) -> &'static str {
    match node.kind() {
        Kind::File => "file",
        Kind::Folder => "folder",
        Kind::Symlink => "link",
        Kind::Fifo => "FIFO",
        Kind::Socket => "socket",
        Kind::Device | Kind::Whiteout => "device",
    }
}
