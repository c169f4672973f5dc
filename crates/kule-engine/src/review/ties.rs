//! Which effects make no sense without which.

use std::collections::BTreeMap;

use itertools::Itertools;
use kule_tree::{Node, TreePath, database_files};

use super::files::MASKED;
use super::git::PLACEHOLDERS;
use super::{Effect, Review, Subject};

pub(super) struct Ties<'a> {
    review: &'a Review,
    pub by_path: BTreeMap<&'a TreePath, usize>,
    /// The effects on each repository's refs and index.
    pub units: BTreeMap<&'a TreePath, Vec<usize>>,
    /// Each with the files that it has taken in.
    pub denied_stashes: Vec<(usize, &'a [TreePath])>,
}

impl<'a> Ties<'a> {
    pub fn new(review: &'a Review) -> Self {
        let effects = review.effects.iter().enumerate();
        let paths = effects
            .clone()
            .flat_map(|(number, effect)| effect.paths().map(move |path| (path, number)));
        let mut ties = Self {
            review,
            by_path: paths.collect(),
            units: BTreeMap::new(),
            denied_stashes: Vec::new(),
        };
        for (number, effect) in effects {
            if let Subject::Git(git) = &effect.subject
                && git.in_unit
            {
                ties.units.entry(&git.repository).or_default().push(number);
                ties.denied_stashes
                    .extend((!git.stashed.is_empty()).then_some((number, &git.stashed[..])));
            }
        }
        ties
    }

    pub fn needs(&self, number: usize) -> Vec<usize> {
        let effect = &self.review.effects[number];
        let is_folder = |node: &Option<Node>| node.as_ref().is_some_and(Node::is_folder);
        let mut needs = Vec::new();
        if let Subject::Git(git) = &effect.subject
            && let Some(unit) = self.units.get(&git.repository)
        {
            // A ring ties a unit together. The settings of a new repository are nothing without its refs.
            let is_new = || {
                self.review
                    .look
                    .before
                    .descend(&git.repository)
                    .and_then(|dir| dir.kind(b"HEAD"))
                    .is_ok_and(|head| head.is_none())
            };
            if git.in_unit || is_new() {
                needs.push(unit[unit.partition_point(|&other| other <= number) % unit.len()]);
            }
        }
        let Some(difference) = effect.difference() else { return needs };
        // A stash or a switch that takes a masked file away keeps only its placeholders.
        if has_rule(effect, MASKED) {
            needs.extend(
                self.review.effects.iter().positions(|other| has_rule(other, PLACEHOLDERS)),
            );
        }
        // A file that a stash has put back would lose the edit that stays behind in it.
        needs.extend(
            self.denied_stashes
                .iter()
                .filter(|(_, paths)| paths.binary_search(&difference.path).is_ok())
                .map(|(stash, _)| stash),
        );
        let makes_folder = |other: &usize| {
            self.review.effects[*other].difference().is_some_and(|other| !is_folder(&other.before))
        };
        needs.extend(
            difference
                .path
                .ancestors()
                .filter_map(|folder| self.by_path.get(&folder).copied())
                .filter(makes_folder),
        );
        if is_folder(&difference.before) && !is_folder(&difference.after) {
            needs.extend(
                self.by_path
                    .range::<TreePath, _>(&difference.path..)
                    .take_while(|(path, _)| path.starts_with(&difference.path))
                    .map(|(_, other)| *other),
            );
        }
        needs.extend(
            database_files(&difference.path).iter().filter_map(|path| self.by_path.get(path)),
        );
        needs
    }
}

fn has_rule(effect: &Effect, rule: &str) -> bool {
    effect.rules.iter().any(|other| other == rule)
}
