//! A task's tree as folders on disk: the workspace, and perhaps a git folder that lies outside it.

use std::io;

use kule_git::{LINKED, Layout};
use kule_tree::{Conflict, Conflicts, Contents, Dir, Edit, Journal, TreePath, View};

use crate::{Error, Result, shown};

pub(crate) struct Trees(pub Vec<Dir>);

/// Where each of a task's folders appears in its tree.
pub(crate) fn top_of(tree: usize) -> TreePath {
    if tree == 0 { TreePath::root() } else { TreePath::root().join(LINKED) }
}

/// Joins one view for each folder into one.
pub(crate) fn joined(views: impl IntoIterator<Item = View>) -> View {
    views
        .into_iter()
        .reduce(|workspace, linked| workspace.with_graft(LINKED.as_bytes(), linked))
        .unwrap_or_default()
}

impl Trees {
    /// Opens the user's real folders.
    pub fn of_user(layout: &Layout) -> Result<Self> {
        let open = |path: &std::path::PathBuf| match path.canonicalize() {
            Ok(real) if real == *path => Ok(Dir::open(path)?),
            _ => Err(Error::new(
                format!("{} is gone, or has become a link", shown(path)),
                "put the folder back; meanwhile `kule diff` still gives a task's work as a patch",
            )),
        };
        [&layout.workspace]
            .into_iter()
            .chain(&layout.linked)
            .map(open)
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn view(&self) -> View {
        joined(self.0.iter().cloned().map(View::plain))
    }

    /// One journal for each folder.
    pub fn plan(&self, edits: Vec<Edit>) -> Conflicts<Vec<Journal>> {
        let mut parts = vec![Vec::new(); self.0.len()];
        let linked = top_of(self.0.len() - 1);
        for edit in edits {
            match edit.path.below(&linked).map(|rest| TreePath::root().join(rest)) {
                Some(path) => parts[self.0.len() - 1].push(Edit { path, ..edit }),
                None => parts[0].push(edit),
            }
        }
        let mut journals = Vec::new();
        for (tree, edits) in parts.into_iter().enumerate() {
            match Journal::plan(&self.0[tree], edits)? {
                Ok(journal) => journals.push(journal),
                Err(conflicts) => return Ok(Err(placed(tree, conflicts))),
            }
        }
        Ok(Ok(journals))
    }

    pub fn apply(
        &self,
        journals: &[Journal],
        contents: Contents<'_>,
        durable: bool,
    ) -> Conflicts<()> {
        for (tree, (root, journal)) in self.0.iter().zip(journals).enumerate() {
            let snapshot =
                contents.snapshot.map(|snapshot| snapshot.descend(&top_of(tree))).transpose()?;
            if let Err(conflicts) = journal.apply(
                root,
                Contents { snapshot: snapshot.as_ref(), ..contents },
                durable,
            )? {
                return Ok(Err(placed(tree, conflicts)));
            }
        }
        Ok(Ok(()))
    }

    /// Returns the paths that someone has changed since, which are left as they are.
    pub fn revert(&self, journals: &[Journal]) -> io::Result<Vec<TreePath>> {
        let mut left = Vec::new();
        for (tree, (root, journal)) in self.0.iter().zip(journals).enumerate().rev() {
            left.extend(
                journal.revert(root)?.iter().map(|path| top_of(tree).join(path.as_bytes())),
            );
        }
        Ok(left)
    }

    pub fn clear(&self, journals: &[Journal]) -> io::Result<()> {
        self.0.iter().zip(journals).try_for_each(|(root, journal)| journal.clear(root))
    }
}

/// What journals do, by paths in the task's tree.
pub(crate) fn edits_of(journals: &[Journal]) -> impl Iterator<Item = Edit> {
    journals.iter().enumerate().flat_map(|(tree, journal)| {
        journal
            .edits()
            .iter()
            .map(move |edit| Edit { path: top_of(tree).join(edit.path.as_bytes()), ..edit.clone() })
    })
}

fn placed(tree: usize, conflicts: Vec<Conflict>) -> Vec<Conflict> {
    conflicts
        .into_iter()
        .map(|conflict| Conflict { path: top_of(tree).join(conflict.path.as_bytes()), ..conflict })
        .collect()
}
