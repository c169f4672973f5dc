//! Finding what differs between a base and a copy.

use std::io;

use bstr::BString;
use itertools::Itertools;

use crate::apply::is_staging;
use crate::{Blobs, Change, Hashes, Item, Kind, Listing, TreePath, View};

/// Compares `copy` with `base` at the candidate paths, and stores each changed file's new content.
pub fn scan(
    base: &View,
    copy: &View,
    candidates: Candidates<'_>,
    scope: &impl Scope,
    blobs: &Blobs,
    hashes: &Hashes,
) -> io::Result<Scan> {
    Scanner { blobs, hashes }.folder(&Pair { base, copy, candidates }, scope)
}

/// Where a copy may differ from its snapshot. This is all that a copy backend contributes.
#[derive(Clone, Copy)]
pub enum Candidates<'a> {
    /// What the copy's topmost layer holds or hides.
    UpperLayer,
    Listed(&'a Listing),
    Everything,
}

/// Decides which paths of one folder are looked at.
pub trait Scope: Sized + Sync {
    /// The scope inside a folder, given as base and copy have it.
    fn enter(&self, base: &View, copy: &View) -> io::Result<Self>;

    fn admit(&self, path: &TreePath, is_folder: bool, is_new: bool) -> io::Result<Admit>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Admit {
    Compare,
    Ignore,
}

/// Both lists are in path order.
#[derive(Debug, Default)]
pub struct Scan {
    pub changes: Vec<Change>,
    pub ignored: Vec<Ignored>,
}

/// An ignored file that the task wrote or removed, or an ignored folder in which it did.
#[derive(Clone, Debug, PartialEq)]
pub struct Ignored {
    pub path: TreePath,
    pub is_folder: bool,
    pub is_deleted: bool,
}

struct Scanner<'a> {
    blobs: &'a Blobs,
    hashes: &'a Hashes,
}

struct Pair<'a> {
    base: &'a View,
    copy: &'a View,
    candidates: Candidates<'a>,
}

impl Scanner<'_> {
    fn folder(&self, pair: &Pair<'_>, outer: &impl Scope) -> io::Result<Scan> {
        let (names, candidates) = pair.names()?;
        if names.is_empty() {
            return Ok(Scan::default());
        }
        let (pair, scope) = (Pair { candidates, ..*pair }, outer.enter(pair.base, pair.copy)?);
        let found = crate::try_map(&names, |name| self.entry(&pair, name, &scope))?;
        let mut scan = Scan::default();
        for part in found {
            scan.changes.extend(part.changes);
            scan.ignored.extend(part.ignored);
        }
        Ok(scan)
    }

    fn entry(&self, pair: &Pair<'_>, name: &[u8], scope: &impl Scope) -> io::Result<Scan> {
        let (old, new) = (pair.base.item(name)?, pair.copy.item(name)?);
        let path = pair.copy.path().join(name);
        let is_folder =
            |item: &Option<Item>| item.as_ref().is_some_and(|item| item.kind() == Kind::Folder);
        let (was_folder, now_folder) = (is_folder(&old), is_folder(&new));
        if (old.is_none() && new.is_none())
            || is_staging(&path)
            || (!was_folder && is_same_entry(&old, &new))
        {
            return Ok(Scan::default());
        }
        let ignored = |path| Scan {
            ignored: vec![Ignored {
                path,
                is_folder: was_folder || now_folder,
                is_deleted: new.is_none(),
            }],
            ..Scan::default()
        };
        // A swap of file and folder is hidden only if both are.
        let admits = |item: &Option<Item>, is_folder| match item {
            Some(_) => scope.admit(&path, is_folder, old.is_none()),
            None => Ok(Admit::Ignore),
        };
        if admits(&old, was_folder)? == Admit::Ignore && admits(&new, now_folder)? == Admit::Ignore
        {
            return Ok(ignored(path));
        }

        let mut scan = Scan::default();
        if was_folder || now_folder {
            let candidates = match pair.candidates {
                _ if !(was_folder && now_folder) => Candidates::Everything,
                Candidates::Listed(listing) => Candidates::Listed(listing.inside(name)),
                candidates => candidates,
            };
            scan = self.folder(
                &Pair { base: &pair.base.enter(name)?, copy: &pair.copy.enter(name)?, candidates },
                scope,
            )?;
            // A new folder with only ignored things in it is not an empty folder that the task wanted.
            if old.is_none() && scan.changes.is_empty() && !scan.ignored.is_empty() {
                return Ok(ignored(path));
            }
        }
        let node = |view, item: &Option<Item>, keep| {
            item.as_ref().map_or(Ok(None), |item| self.hashes.node(view, name, item, keep))
        };
        let before = node(pair.base, &old, None)?;
        // Content that the base has already need not be stored.
        let after = node(pair.copy, &new, Some((self.blobs, before.as_ref())))?;
        if before != after {
            scan.changes.insert(0, Change { path, before, after });
        }
        Ok(scan)
    }
}

impl<'a> Pair<'a> {
    /// The names to compare in this folder, and how to find those below it.
    fn names(&self) -> io::Result<(Vec<BString>, Candidates<'a>)> {
        let listed = match self.candidates {
            Candidates::UpperLayer => self.copy.top_names()?,
            Candidates::Listed(listing) => Some(listing.names()),
            Candidates::Everything => None,
        };
        let (names, more, candidates) = match listed {
            // A file that was made, committed and deleted again leaves no trace in the copy.
            Some(listed) => (self.base.logical_names(), listed, self.candidates),
            None => (
                self.base.names()?,
                self.copy.names()?.into_iter().collect(),
                Candidates::Everything,
            ),
        };
        Ok((names.into_iter().merge(more).dedup().collect(), candidates))
    }
}

fn is_same_entry(old: &Option<Item>, new: &Option<Item>) -> bool {
    matches!((old, new), (Some(Item::OnDisk(_, old)), Some(Item::OnDisk(_, new))) if old == new)
}
