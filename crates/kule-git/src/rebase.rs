//! Foreseeing whether `git rebase --autostash` would meet a conflict.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use bstr::ByteSlice;
use kule_tree::{Text, TreePath, merge};

use crate::history::BUDGET;
use crate::{Entry, Held, Id, Objects};

/// A rebase of the commits that `tip` has and `upstream` has not.
#[derive(Clone, Copy)]
pub struct Rebase {
    pub tip: Id,
    pub upstream: Id,
    pub onto: Id,
}

/// What a path holds part way through.
#[derive(Clone)]
enum Version {
    Stored(Option<Entry>),
    Merged(Vec<u8>),
}

impl Objects {
    /// `working` gives the text of a file in the work tree.
    pub fn would_conflict(
        &self,
        Rebase { tip, upstream, onto }: Rebase,
        working: &dyn Fn(&TreePath) -> Option<Text>,
    ) -> io::Result<bool> {
        let mut replayed: BTreeMap<TreePath, Version> = BTreeMap::new();
        let commits = self.commits(&[tip], &[upstream, onto])?;
        for commit in commits.iter().rev().filter(|commit| commit.parents.len() == 1) {
            let changes = self.between(commit.parents[0], commit.id)?;
            let paths: Vec<TreePath> = changes.iter().map(|held| held.path.clone()).collect();
            for (held, first) in changes.into_iter().zip(self.entries_in(onto, &paths)?) {
                let next = match replayed.remove(&held.path).unwrap_or(Version::Stored(first)) {
                    Version::Stored(now) if now == held.old || now == held.new => {
                        Some(Version::Stored(held.new))
                    }
                    now => self
                        .text_of(&Version::Stored(held.new))?
                        .map(|new| self.combine(held.old, &now, &new))
                        .transpose()?
                        .flatten(),
                };
                let Some(next) = next else { return Ok(true) };
                replayed.insert(held.path, next);
            }
        }
        // What is not committed comes back last, as a change from `tip`.
        for Held { path, old, new } in self.between(tip, onto)? {
            let now = replayed.remove(&path).unwrap_or(Version::Stored(new));
            if !matches!(now, Version::Stored(entry) if entry == old || entry.is_none())
                && let Some(file) = working(&path)
                && self.combine(old, &now, &file)?.is_none()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn between(&self, old: Id, new: Id) -> io::Result<BTreeSet<Held>> {
        let (old, new, mut held) = (self.commit(old)?, self.commit(new)?, BTreeSet::new());
        self.diff(&TreePath::root(), &[Some(old.tree)], Some(new.tree), &mut held, &mut {
            BUDGET
        })?;
        Ok(held)
    }

    /// `now`, with the change from `old` to `new`. Git may convert line ends, so they do not count.
    fn combine(
        &self,
        old: Option<Entry>,
        now: &Version,
        new: &Text,
    ) -> io::Result<Option<Version>> {
        let old = self.text_of(&Version::Stored(old))?.unwrap_or_default();
        let Some(now) = self.text_of(now)? else { return Ok(None) };
        let [old, now, new] = [&old, &now, new].map(|text| Text(text.0.replace("\r\n", "\n")));
        let merged = merge(&old, &now, &new, Default::default());
        Ok((!merged.marked).then_some(Version::Merged(merged.text)))
    }

    fn text_of(&self, version: &Version) -> io::Result<Option<Text>> {
        match version {
            Version::Stored(entry) => entry.map_or(Ok(None), |entry| self.text(entry)),
            Version::Merged(text) => Ok(Some(Text(text.clone()))),
        }
    }
}
