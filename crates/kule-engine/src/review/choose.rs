//! From what the user asked for, and may have, to the exact changes that go in.

use std::collections::{BTreeMap, BTreeSet};

use kule_git::Repository;
use kule_policy::Verdict;
use kule_tree::{Change, Ignored, Node, TreePath};

use super::ties::Ties;
use super::{Effect, Review, Subject};
use crate::{Engine, Error, ErrorKind, Result, count};

#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// By the effects' numbers in the review.
    pub picks: BTreeMap<usize, Pick>,
    /// Also apply what asks, if it was shown or `reviewed` names it.
    pub approve: bool,
    /// Apply nothing unless the review has this digest.
    pub reviewed: Option<String>,
    /// The work goes on a branch, so no ref of the task is applied and none ties another to it.
    pub for_branch: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pick {
    Whole,
    /// These hunks of a modified text, by their numbers in order.
    Hunks(Vec<usize>),
}

/// Effects that the policy and the user have let through.
pub struct Chosen<'a> {
    pub review: &'a Review,
    pub taken: Vec<&'a Effect>,
    /// Picked, but denied or tied to something that is.
    pub refused: Vec<&'a Effect>,
    /// Of files, and of settings under `.git`. In path order.
    pub(crate) changes: Vec<Change>,
    /// Those whose refs and index go in.
    pub(crate) repositories: Vec<&'a Repository>,
    /// How many of `taken` go in only in part.
    pub in_part: usize,
}

impl Choice {
    pub fn of(effects: impl IntoIterator<Item = usize>) -> Self {
        Self {
            picks: effects.into_iter().map(|number| (number, Pick::Whole)).collect(),
            ..Self::default()
        }
    }
}

impl Engine {
    /// Fails as held unless all that is picked may go in.
    pub fn choose<'a>(&self, review: &'a Review, choice: &Choice) -> Result<Chosen<'a>> {
        let (id, diff) = (&review.task.id, review.command("diff"));
        let held = |message: String, hint: String, effects: &[&Effect]| {
            let line = |effect: &&Effect| {
                format!("{:4}  {effect}  ({})", effect.verdict, effect.rules.join(", "))
            };
            Err(Error::new(message, hint)
                .with_details(effects.iter().map(line))
                .of_kind(ErrorKind::Held))
        };
        if choice
            .reviewed
            .as_ref()
            .is_some_and(|digest| !digest.eq_ignore_ascii_case(review.digest()))
        {
            return held(
                format!("task {id} has changed since that review, so nothing was applied"),
                format!("look again with `{diff}`"),
                &[],
            );
        }
        let chosen = review.chosen(choice)?;
        let asking: Vec<&Effect> = chosen.asking().collect();
        if !choice.approve && asking.len() + chosen.refused.len() > 0 {
            let waiting = [asking, chosen.refused].concat();
            let hint = format!(
                "look with `{diff}`; then add --approve, which applies all that is not denied"
            );
            return held(
                format!(
                    "the policy holds {}, so nothing was applied",
                    count(waiting.len(), "effect")
                ),
                hint,
                &waiting,
            );
        }
        let mut unseen = Vec::new();
        for effect in asking.into_iter().filter(|_| choice.reviewed.is_none()) {
            if !self.store.has_mark(id, effect.mark(&review.area)?)? {
                unseen.push(effect);
            }
        }
        if !unseen.is_empty() {
            let message = format!(
                "you have not been shown {} as it is now, so nothing was applied",
                count(unseen.len(), "effect")
            );
            return held(message, format!("look with `{diff}`, then approve again"), &unseen);
        }
        if chosen.taken.is_empty() && !chosen.refused.is_empty() {
            return held(
                "all of it is denied, so nothing was applied".into(),
                format!("throw it away with `{}`", review.command("rollback")),
                &chosen.refused,
            );
        }
        Ok(chosen)
    }
}

impl<'a> Chosen<'a> {
    /// Installed packages that stay in the task, though a manifest that names them goes in.
    pub fn dependencies_left_behind(&self) -> Vec<Ignored> {
        let has_manifest = self.taken.iter().any(|effect| {
            effect.rules.iter().any(|rule| rule == "manifests")
                || effect.paths().any(|path| kule_manifest::is_known(path.name()))
        });
        self.review.installed().filter(|_| has_manifest).cloned().collect()
    }

    /// What goes in only with the user's approval.
    pub fn asking(&self) -> impl Iterator<Item = &'a Effect> {
        let is_asked_for = |effect: &Effect| match &effect.subject {
            Subject::File(difference) => self.review.is_included(&difference.path),
            Subject::Git(git) => self.review.is_included(&git.repository),
        };
        self.taken
            .iter()
            .copied()
            .filter(move |effect| effect.verdict == Verdict::Ask && !is_asked_for(effect))
    }
}

impl Review {
    /// What would go in if the user approved.
    pub fn chosen(&self, Choice { picks, for_branch, .. }: &Choice) -> Result<Chosen<'_>> {
        let mut ties = Ties::new(self);
        ties.units.retain(|_, _| !for_branch);
        ties.denied_stashes.retain(|_| !for_branch);
        let mut picked: BTreeSet<usize> = picks
            .keys()
            .copied()
            .filter(|&number| {
                self.effects
                    .get(number)
                    .is_some_and(|effect| !for_branch || self.fits_on_branch(effect))
            })
            .collect();
        let (mut next, mut needed_by) =
            (Vec::from_iter(picked.clone()), BTreeMap::<usize, Vec<usize>>::new());
        // With everything picked and nothing denied, no tie can add or refuse anything.
        if picked.len() == self.effects.len() && self.verdict() != Verdict::Deny {
            next.clear();
        }
        while let Some(number) = next.pop() {
            for needed in ties.needs(number) {
                needed_by.entry(needed).or_default().push(number);
                next.extend(picked.insert(needed).then_some(needed));
            }
        }
        let mut refused: BTreeSet<usize> = picked
            .iter()
            .copied()
            .filter(|&number| self.effects[number].verdict == Verdict::Deny)
            .collect();
        next.extend(&refused);
        while let Some(number) = next.pop() {
            next.extend(
                needed_by
                    .remove(&number)
                    .into_iter()
                    .flatten()
                    .filter(|&dependent| refused.insert(dependent)),
            );
        }

        let mut chosen = Chosen {
            review: self,
            taken: Vec::new(),
            refused: refused.iter().map(|&number| &self.effects[number]).collect(),
            changes: Vec::new(),
            repositories: Vec::new(),
            in_part: picks.values().filter(|&pick| *pick != Pick::Whole).count(),
        };
        let mut units = BTreeSet::new();
        for &number in picked.difference(&refused) {
            let effect = &self.effects[number];
            chosen.taken.push(effect);
            match (effect.difference(), picks.get(&number), &effect.subject) {
                (Some(difference), Some(Pick::Hunks(hunks)), _) => {
                    chosen.changes.push(self.part_of(difference, hunks)?)
                }
                (Some(difference), ..) => chosen.changes.extend(difference.changes()),
                (None, _, Subject::Git(git)) => units.extend([&git.repository]),
                (None, ..) => {}
            }
        }
        chosen.repositories = self
            .look
            .meaning
            .repositories
            .iter()
            .filter(|repository| units.contains(&repository.dir))
            .collect();
        let emptied: Vec<Change> = self
            .look
            .meaning
            .repositories
            .iter()
            .flat_map(|repository| repository.emptied_by(&chosen.changes))
            .collect();
        chosen.changes.extend(emptied);
        self.add_implied_folders(&mut chosen.changes, &ties);
        Ok(chosen)
    }

    fn part_of(&self, difference: &kule_tree::Difference, numbers: &[usize]) -> Result<Change> {
        let indivisible = || {
            Error::new(
                format!("{} cannot be committed in parts", difference.path),
                "commit all of it, or none",
            )
        };
        let mode = difference
            .after
            .as_ref()
            .and_then(Node::mode)
            .filter(|_| difference.is_edit_of_file())
            .ok_or_else(indivisible)?;
        let (old, new) = self.texts(difference)?.ok_or_else(indivisible)?;
        let hunks = old.hunks(&new);
        let text = old.with_hunks(
            hunks
                .iter()
                .enumerate()
                .filter(|(number, _)| numbers.contains(number))
                .map(|(_, hunk)| hunk),
        );
        Ok(Change {
            path: difference.path.clone(),
            before: difference.before.clone(),
            after: Some(self.blobs.put_file(&text.0, mode)?),
        })
    }

    /// A new folder comes with its first file, and a removed one goes with its last.
    fn add_implied_folders(&self, changes: &mut Vec<Change>, ties: &Ties<'_>) {
        let taken: BTreeSet<TreePath> = changes.iter().map(|change| change.path.clone()).collect();
        let known: BTreeSet<TreePath> = ties.by_path.keys().map(|&path| path.clone()).collect();
        let left = &known - &taken;
        let holds = |paths: &BTreeSet<TreePath>, folder: &TreePath| {
            paths.range(folder..).next().is_some_and(|path| path.starts_with(folder))
        };
        let implied = self
            .look
            .meaning
            .files
            .iter()
            .filter(|change| {
                [&change.before, &change.after].into_iter().flatten().any(Node::is_folder)
            })
            .filter(|change| !known.contains(&change.path));
        changes.extend(
            implied
                .filter(|folder| {
                    holds(&taken, &folder.path)
                        && (folder.after.is_some() || !holds(&left, &folder.path))
                })
                .cloned(),
        );
        changes.sort_by(|one, other| one.path.cmp(&other.path));
    }
}
