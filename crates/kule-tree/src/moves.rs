//! Telling moves from deletions and creations.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Serialize;

use crate::{Change, Node, TreePath};

/// A change as a person would describe it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub path: TreePath,
    /// Where `before` was, if it moved.
    pub from: Option<TreePath>,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

/// Pairs each deleted file with a created one of the same content, preferring one of the same name.
pub fn find_moves(changes: Vec<Change>) -> Vec<Difference> {
    let mut sources = HashMap::new();
    let mut moved = HashSet::new();
    for by_name in [true, false] {
        let key = |change: &'_ Change, node: &Option<Node>| {
            let name = if by_name { change.path.name().to_vec() } else { Vec::new() };
            match node {
                // Empty files are all alike, so only their name ties two together.
                Some(Node::File { hash, size, .. }) if by_name || *size > 0 => Some((*hash, name)),
                _ => None,
            }
        };
        let mut deleted: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (at, change) in changes
            .iter()
            .enumerate()
            .filter(|(at, change)| change.after.is_none() && !moved.contains(at))
        {
            if let Some(key) = key(change, &change.before) {
                deleted.entry(key).or_default().push_back(at);
            }
        }
        if deleted.is_empty() {
            break;
        }
        for (at, change) in changes.iter().enumerate().filter(|(_, change)| change.before.is_none())
        {
            if !sources.contains_key(&at)
                && let Some(source) =
                    key(change, &change.after).and_then(|key| deleted.get_mut(&key)?.pop_front())
            {
                sources.insert(at, changes[source].clone());
                moved.insert(source);
            }
        }
    }
    let kept = changes.into_iter().enumerate().filter(|(at, _)| !moved.contains(at));
    kept.map(|(at, Change { path, before, after })| match sources.remove(&at) {
        Some(source) => Difference { path, from: Some(source.path), before: source.before, after },
        None => Difference { path, from: None, before, after },
    })
    .collect()
}

impl Difference {
    /// Whether a file stays where it is, so that its change can be split into hunks.
    pub fn is_edit_of_file(&self) -> bool {
        matches!(
            (&self.from, &self.before, &self.after),
            (None, Some(Node::File { .. }), Some(Node::File { .. }))
        )
    }

    /// A patch cannot say folders, or modes other than executable.
    pub fn fits_in_patch(&self) -> bool {
        let side = |node: &Option<Node>| match node {
            Some(Node::File { mode, hash, .. }) => Some((mode & 0o100, *hash)),
            Some(Node::Symlink { target }) => Some((1, crate::Hash::of(target))),
            _ => None,
        };
        self.from.is_some() || side(&self.before) != side(&self.after)
    }

    /// The one change, or the two of a move, that this stands for.
    pub fn changes(&self) -> Vec<Change> {
        let (path, before, after) = (self.path.clone(), self.before.clone(), self.after.clone());
        match self.from.clone() {
            Some(from) => vec![
                Change { path: from, before, after: None },
                Change { path, before: None, after },
            ],
            None => vec![Change { path, before, after }],
        }
    }
}
