//! Looking for values in a repository's history.

use std::collections::{BTreeSet, HashSet, VecDeque};

use bstr::ByteSlice;
use kule_tree::TreePath;

use crate::{Entry, Id, Objects};

/// These keep a search of any history to about a second.
const MAX_COMMITS: usize = 2000;
const MAX_ENTRIES: usize = 100_000;
const MAX_BYTES: usize = 32 << 20;

impl Objects {
    /// The numbers of the `needles` that the commits from `tips` back to `known` hold, newest first and
    /// as far as the limits go. What they have at `paths` is searched before the rest.
    pub fn search(
        &self,
        tips: &[Id],
        known: &[Id],
        paths: &[TreePath],
        needles: &[&[u8]],
    ) -> BTreeSet<usize> {
        let (mut next, mut seen, mut commits) = (
            VecDeque::from_iter(tips.iter().copied()),
            HashSet::<Id>::from_iter(known.iter().copied()),
            Vec::new(),
        );
        while let Some(id) = next.pop_front().filter(|_| commits.len() < MAX_COMMITS) {
            if let Some(commit) = seen.insert(id).then(|| self.commit(id).ok()).flatten() {
                next.extend(&commit.parents);
                commits.push(commit);
            }
        }
        let mut entries: Vec<Entry> = commits
            .iter()
            .flat_map(|commit| self.entries_in(commit.id, paths).unwrap_or_default())
            .flatten()
            .collect();
        let (mut held, mut budget) = (BTreeSet::new(), MAX_ENTRIES);
        for commit in &commits {
            let parent = commit
                .parents
                .first()
                .and_then(|&parent| self.commit(parent).ok())
                .map(|parent| parent.tree);
            if !self
                .diff(&TreePath::root(), &[parent], Some(commit.tree), &mut held, &mut budget)
                .unwrap_or(true)
            {
                break;
            }
        }
        entries.extend(held.iter().filter_map(|held| held.new));

        let (mut found, mut bytes) = (BTreeSet::new(), 0);
        for text in entries
            .into_iter()
            .filter(|entry| seen.insert(entry.id))
            .filter_map(|entry| self.text(entry).ok()?)
        {
            found.extend((0..needles.len()).filter(|&number| text.0.contains_str(needles[number])));
            bytes += text.0.len();
            if bytes > MAX_BYTES {
                break;
            }
        }
        found
    }
}
