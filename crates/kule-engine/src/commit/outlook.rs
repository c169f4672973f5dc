//! How a commit would go, without making one.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use kule_tree::{Hashes, TreePath};

use super::conflict::{Clashing, GONE, marked};
use super::fit;
use crate::trees::Trees;
use crate::{Choice, Engine, Result, Review, Task, Verification};

#[derive(Debug, Default)]
pub struct Outlook {
    pub conflicts: Vec<Clashing>,
    /// The folder has changed these too, and they merge.
    pub merged: Vec<TreePath>,
    /// Other tasks with work pending on some of the same paths.
    pub shared: Vec<(Task, Vec<TreePath>)>,
    /// What has changed in the task's homes, and waits for a review of its own.
    pub home: Vec<TreePath>,
    pub checks: Verification,
}

impl Engine {
    pub fn outlook(&self, review: &Review) -> Result<Outlook> {
        // A home that cannot be read must not stop the review of the copy.
        let home = self.hold(&review.task)?.home_changes().unwrap_or_default();
        let checks = self.verification(review)?;
        Ok(Outlook { home, checks, shared: self.shared_paths(review)?, ..self.try_commit(review)? })
    }

    /// Only the conflicts and the merges.
    pub fn try_commit(&self, review: &Review) -> Result<Outlook> {
        if review.effects.is_empty() {
            return Ok(Outlook::default());
        }
        let Ok(trees) = Trees::of_user(&review.layout) else {
            return Ok(Outlook {
                conflicts: vec![Clashing::new(&TreePath::root(), GONE)],
                ..Outlook::default()
            });
        };
        let chosen = review.chosen(&Choice::of(0..review.effects.len()))?;
        let masker = self.masker(&review.layout, &trees)?;
        // Times are good enough for a forecast. A commit reads each file that it replaces.
        let file = self.home.task(&review.task.id).join("folder-hashes");
        let hashes = Hashes::load(&file, &self.epoch());
        let fitted = fit(&chosen, &trees.view(), &masker, Some(&hashes))?;
        let _ = hashes.save_if(&file, || true);
        let mut conflicts = [marked(&chosen)?, fitted.clashes].concat();
        if conflicts.is_empty() {
            conflicts
                .extend(trees.plan(fitted.edits)?.err().into_iter().flatten().map(Clashing::from));
        }
        Ok(Outlook { conflicts, merged: fitted.merged, ..Outlook::default() })
    }

    fn shared_paths(&self, review: &Review) -> Result<Vec<(Task, Vec<TreePath>)>> {
        if review.effects.is_empty() {
            return Ok(Vec::new());
        }
        let own = LazyCell::new(|| {
            review.effects.iter().flat_map(|effect| effect.paths()).collect::<BTreeSet<_>>()
        });
        let mut shared = Vec::new();
        for (other, _) in self.with_work(review.workspace(), Some(&review.task))? {
            let live = || {
                Ok::<_, crate::Error>(
                    self.hold(&other)?
                        .look()?
                        .meaning
                        .files
                        .into_iter()
                        .filter(|change| {
                            !change.after.as_ref().is_some_and(|node| node.is_folder())
                        })
                        .map(|change| change.path)
                        .collect(),
                )
            };
            let mut paths = self
                .store
                .pending_paths(&other.id)
                .ok()
                .flatten()
                .or_else(|| live().ok())
                .unwrap_or_default();
            paths.retain(|path| own.contains(path));
            shared.extend((!paths.is_empty()).then_some((other, paths)));
        }
        Ok(shared)
    }
}
