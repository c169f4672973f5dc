//! Commits: which ones a move of a ref gains and drops, and what they hold.

use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::io;

use bstr::BString;
use gix::objs::{CommitRef, Kind, TagRef};
use kule_tree::TreePath;

use crate::{Held, Id, Objects, damaged};

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: Id,
    pub subject: BString,
    pub is_signed: bool,
    pub(crate) tree: Id,
    pub(crate) parents: Vec<Id>,
    time: i64,
}

/// What a move of a ref does.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The commits that the base did not have, newest first.
    pub fresh: Vec<Commit>,
    /// How many commits the ref gains, fresh or not.
    pub gained: usize,
    pub dropped: usize,
    /// The paths that the fresh commits change. `None` if they are too many to list.
    pub held: Option<BTreeSet<Held>>,
}

impl History {
    /// The commit that the oldest fresh one follows.
    pub fn start(&self) -> Option<Id> {
        self.fresh.last()?.parents.first().copied()
    }
}

/// Tree entries that one move's commits may take to compare.
pub(crate) const BUDGET: usize = 500_000;

impl Objects {
    /// `known` are the tips of the base's history.
    pub fn history(&self, old: Option<Id>, new: Option<Id>, known: &[Id]) -> io::Result<History> {
        let peel = |id: Option<Id>| id.map(|id| self.peel(id)).transpose();
        let (old, new) = (peel(old).unwrap_or_default(), peel(new)?);
        let Some(new) = new else {
            return Ok(History { held: Some(BTreeSet::new()), ..History::default() });
        };
        let fresh = self.commits(&[new], known)?;
        let mut history =
            History { gained: fresh.len(), held: self.held(&fresh)?, fresh, dropped: 0 };
        if let Some(old) = old.filter(|&old| old != new) {
            let gained = self.commits(&[new], &[old])?;
            history.gained = gained.len();
            if !gained.iter().any(|commit| commit.parents.contains(&old)) {
                history.dropped = self.commits(&[old], &[new])?.len().max(1);
            }
        }
        Ok(history)
    }

    /// For a tag or a tool's ref that names a tree or a blob: what it holds beyond the commit `head`. `None` for a commit.
    pub fn bare_content(&self, id: Id, head: Option<Id>) -> io::Result<Option<History>> {
        let (id, mut held, mut budget) = (self.peel(id)?, BTreeSet::new(), BUDGET);
        let is_listed = match self.read(id)?.0 {
            Kind::Commit => return Ok(None),
            Kind::Tree => {
                let known = head.map(|head| self.commit(head)).transpose()?.map(|head| head.tree);
                self.diff(&TreePath::root(), &[known], Some(id), &mut held, &mut budget)?
            }
            Kind::Blob | Kind::Tag => true,
        };
        held.retain(|held| held.new.is_some());
        Ok(Some(History { held: is_listed.then_some(held), ..History::default() }))
    }

    /// Whether the history of `tip` stops, as after a shallow fetch, at a commit that the user does not have.
    pub fn is_cut_short(&self, tip: Id) -> bool {
        self.shallow.iter().any(|&end| !self.user_has(end) && self.contains(tip, end))
    }

    /// Whether `tip` is `ancestor`, or comes after it.
    pub fn contains(&self, tip: Id, ancestor: Id) -> bool {
        tip == ancestor
            || self
                .commits(&[tip], &[ancestor])
                .is_ok_and(|after| after.iter().any(|commit| commit.parents.contains(&ancestor)))
    }

    /// The commit at which `tip` left the history of `other`.
    pub fn fork_point(&self, tip: Id, other: Id) -> io::Result<Option<Id>> {
        if self.contains(tip, other) {
            return Ok(Some(other));
        }
        let own = self.commits(&[tip], &[other])?;
        let ids: BTreeSet<Id> = own.iter().map(|commit| commit.id).collect();
        let parents = own.iter().flat_map(|commit| &commit.parents).copied();
        Ok([tip].into_iter().chain(parents).find(|id| !ids.contains(id)))
    }

    /// Whether `tip` has a commit that a ref dropped when it went from `old` to `now`.
    pub fn keeps_dropped(&self, tip: Id, old: Id, now: Id) -> bool {
        let beyond = |hidden: &[Id]| self.commits(&[old], hidden).map_or(0, |found| found.len());
        beyond(&[now, tip]) < beyond(&[now])
    }

    /// Whether `tip` builds on where a ref is `now`, and does not reverse its being reset from `old`.
    pub fn builds_on(&self, tip: Id, old: Option<Id>, now: Id) -> bool {
        self.contains(tip, now)
            && !old.is_some_and(|old| self.contains(old, now) && self.keeps_dropped(tip, old, now))
    }

    /// The commits that `tips` reach and `hidden` do not, newest first. Dates that lie can add to them, but hide none.
    pub fn commits(&self, tips: &[Id], hidden: &[Id]) -> io::Result<Vec<Commit>> {
        let mut walk = Walk::default();
        for commit in
            hidden.iter().filter_map(|&id| self.peel(id).and_then(|id| self.commit(id)).ok())
        {
            walk.add(commit, true);
        }
        for &id in tips {
            walk.add(self.commit(id)?, false);
        }
        let mut order = Vec::new();
        let mut oldest = i64::MAX;
        // Commits of one second come in any order, so go on while a hidden one is as new as one that was kept.
        while let Some((time, id)) =
            walk.queue.pop().filter(|(time, _)| walk.open > 0 || *time >= oldest)
        {
            let Some((commit, state)) = walk.seen.get_mut(&id) else { continue };
            let (parents, is_hidden) = (commit.parents.clone(), *state == State::Hidden);
            if *state == State::Open {
                (*state, oldest) = (State::Kept, oldest.min(time));
                walk.open -= 1;
                order.push(id);
            }
            for parent in parents {
                match walk.seen.contains_key(&parent) {
                    true if is_hidden => walk.hide(parent),
                    true => {}
                    false if is_hidden => {
                        self.commit(parent).into_iter().for_each(|commit| walk.add(commit, true))
                    }
                    false => walk.add(self.commit(parent)?, false),
                }
            }
        }
        Ok(order
            .iter()
            .filter_map(|id| walk.seen.remove(id))
            .filter(|(_, state)| *state == State::Kept)
            .map(|(commit, _)| commit)
            .collect())
    }

    fn held(&self, commits: &[Commit]) -> io::Result<Option<BTreeSet<Held>>> {
        let (mut held, mut budget) = (BTreeSet::new(), BUDGET);
        for commit in commits {
            let mut parents = commit
                .parents
                .iter()
                .map(|&id| Ok(Some(self.commit(id)?.tree)))
                .collect::<io::Result<Vec<_>>>()?;
            parents.resize(parents.len().max(1), None);
            if !self.diff(&TreePath::root(), &parents, Some(commit.tree), &mut held, &mut budget)? {
                return Ok(None);
            }
        }
        Ok(Some(held))
    }

    pub(crate) fn commit(&self, id: Id) -> io::Result<Commit> {
        let bad = || damaged(format!("{} is not a valid commit", id.short()));
        let (Kind::Commit, data) = self.read(id)? else { return Err(bad()) };
        let commit = CommitRef::from_bytes(&data, self.hash).map_err(|_| bad())?;
        Ok(Commit {
            id,
            subject: commit.message_summary().into_owned(),
            is_signed: commit.extra_headers.iter().any(|(name, _)| name.starts_with(b"gpgsig")),
            tree: Id(commit.tree()),
            parents: if self.shallow.contains(&id) {
                Vec::new()
            } else {
                commit.parents().map(Id).collect()
            },
            time: commit.committer().map_err(|_| bad())?.seconds(),
        })
    }

    /// Follows annotated tags to the object that they name.
    fn peel(&self, mut id: Id) -> io::Result<Id> {
        while let Some(target) = self.tagged(id)? {
            id = target;
        }
        Ok(id)
    }

    /// What `id` names, if it is an annotated tag.
    pub(crate) fn tagged(&self, id: Id) -> io::Result<Option<Id>> {
        let (Kind::Tag, data) = self.read(id)? else { return Ok(None) };
        TagRef::from_bytes(&data, self.hash).map(|tag| Some(Id(tag.target()))).map_err(damaged)
    }
}

#[derive(Default)]
struct Walk {
    seen: HashMap<Id, (Commit, State)>,
    queue: BinaryHeap<(i64, Id)>,
    /// How many queued commits are not hidden.
    open: usize,
}

#[derive(PartialEq)]
enum State {
    Open,
    Kept,
    Hidden,
}

impl Walk {
    fn add(&mut self, commit: Commit, is_hidden: bool) {
        if !self.seen.contains_key(&commit.id) {
            self.open += usize::from(!is_hidden);
            self.queue.push((commit.time, commit.id));
            self.seen
                .insert(commit.id, (commit, if is_hidden { State::Hidden } else { State::Open }));
        }
    }

    /// Hides a commit that was seen, and those of its ancestors that were.
    fn hide(&mut self, id: Id) {
        let mut next = vec![id];
        while let Some(id) = next.pop() {
            if let Some((commit, state)) =
                self.seen.get_mut(&id).filter(|(_, state)| *state != State::Hidden)
            {
                self.open -= usize::from(*state == State::Open);
                *state = State::Hidden;
                next.extend(&commit.parents);
            }
        }
    }
}
