//! Putting a copy back as it was: rollback and rewind. Both save a step first, and leave ignored paths alone.

use std::sync::Arc;

use kule_git::is_in_git;
use kule_tree::{Change, Clash, Edit, Node, Overrides, TreePath, find_moves};

use crate::copy::{Held, Look, Pen};
use crate::review::{covers_repository, unmatched};
use crate::steps::{UNSAVED, named_paths};
use crate::store::Durability;
use crate::{Engine, Happening, Result, Step, Task};

#[derive(Debug, serde::Serialize)]
pub struct Restored {
    pub files: usize,
    /// A repository was put back too.
    pub git: bool,
    /// The step that holds the copy as it was before.
    pub saved_in: u32,
}

/// Taking back an ignore rule uncovers the files that it hid, which may hold more rules.
const MAX_UNCOVERINGS: usize = 8;

impl Engine {
    /// Throws away the changes at or under `paths`, or all if there are none.
    pub fn rollback(&self, task: &Task, paths: &[TreePath]) -> Result<Restored> {
        let held = self.hold(task)?;
        let pen = held.pen()?;
        let mut look = held.look()?;
        if let Some(path) =
            paths.iter().find(|path| to_roll_back(&look, std::slice::from_ref(path)).is_empty())
        {
            return Err(unmatched(path, task, &look.ignored));
        }
        let mut restored = Restored { files: 0, git: false, saved_in: held.save_with_base(&look)? };
        for _ in 0..MAX_UNCOVERINGS {
            let changes = to_roll_back(&look, paths);
            if changes.is_empty() {
                break;
            }
            held.save_for_good(&look)?;
            restored.files += named_paths(&changes).count();
            restored.git |=
                look.meaning.has_git() && changes.iter().any(|change| is_in_git(&change.path));
            let was = std::mem::replace(&mut look, {
                put_back(&pen, changes)?;
                held.look()?
            });
            if was.digest == look.digest {
                break;
            }
        }
        if restored.files > 0 || restored.git {
            self.store.note(&task.id, &Happening::Rollback { files: restored.files })?;
            held.save_step(&look, "rollback", Durability::Relaxed)?;
        }
        Ok(restored)
    }

    /// Makes the copy, and the base, what they were at a step.
    pub fn rewind(&self, task: &Task, step: u32) -> Result<Restored> {
        self.hold(task)?.rewind(step)
    }
}

impl Held<'_> {
    pub fn rewind(&self, step: u32) -> Result<Restored> {
        let (store, id) = (&self.engine.store, &self.task.id);
        let (state, base) = self.state_at(step)?;
        let pen = self.pen()?;
        let look = self.look()?;
        let saved_in = self.save_with_base(&look)?;
        // An old copy over a new base would look like a wish to revert what came between. So a
        // rewind that is cut short must be finished before anything else.
        store.transaction(Durability::Durable, || store.set_rewinding(id, Some(step)))?;
        let restored = self.restore(&pen, &look, &state);
        store.transaction(Durability::Durable, || {
            store.set_rewinding(id, None)?;
            if restored.is_ok() {
                store.set_base(id, base)?;
                store.note(id, &Happening::Rewind { step })?;
            }
            Ok(())
        })?;
        let mut restored = Restored { files: restored?, git: false, saved_in };
        for _ in 0..MAX_UNCOVERINGS {
            let (look, label) = (self.look()?, format!("rewind to step {step}"));
            let Some(saved) = self.save_step(&look, &label, Durability::Durable)? else { break };
            restored.git |= saved.git;
            match self.restore(&pen, &look, &state)? {
                0 => break,
                uncovered => restored.files += uncovered,
            }
        }
        Ok(restored)
    }

    /// Makes the copy equal to `state`. Returns how many files that changed.
    pub fn restore(&self, pen: &Pen<'_>, look: &Look, state: &Arc<Overrides>) -> Result<usize> {
        let changes = self.changes_since(state, look)?;
        let files = named_paths(&changes).count();
        put_back(pen, changes).map(|()| files)
    }

    /// Makes sure that a step holds the copy as it is.
    pub fn save_for_good(&self, look: &Look) -> Result<Option<Step>> {
        self.save_step(look, UNSAVED, Durability::Durable)
    }

    /// Returns the number of a step that has the base too. With an older one, committed work would be pending again.
    fn save_with_base(&self, look: &Look) -> Result<u32> {
        let (store, id) = (&self.engine.store, &self.task.id);
        if let Some(step) = self.save_for_good(look)? {
            return Ok(step.number);
        }
        let last = store.last_step(id)?;
        let base = store.steps_between(id, last, last)?.pop().and_then(|step| step.base);
        if base == look.base_id || store.base(base)?.commits == look.base.commits {
            return Ok(last);
        }
        Ok(self.add_step(look, "commit", (Vec::new(), false), Durability::Durable)?.number)
    }
}

/// Reverses changes in the copy. Where it holds something else, that is ignored, and stays.
pub(crate) fn put_back(pen: &Pen<'_>, changes: Vec<Change>) -> Result<()> {
    let edit = |mut change: Change| {
        change.before.take_if(|node| matches!(node, Node::Special { .. }));
        Edit::from(change).reversed()
    };
    pen.write(pen.fit(&changes.into_iter().map(edit).collect::<Vec<_>>(), Clash::Refuse)?.edits)
}

/// In path order.
pub(crate) fn to_roll_back(look: &Look, paths: &[TreePath]) -> Vec<Change> {
    let is_named =
        |path: &TreePath| paths.is_empty() || paths.iter().any(|top| path.starts_with(top));
    let named = find_moves(look.meaning.files.clone()).into_iter().filter(|difference| {
        is_named(&difference.path) || difference.from.as_ref().is_some_and(is_named)
    });
    let mut changes: Vec<Change> = named.flat_map(|difference| difference.changes()).collect();
    for repository in look.meaning.repositories.iter().filter(|repository| repository.has_effects())
    {
        let is_whole = paths.is_empty() || covers_repository(paths, &repository.dir);
        changes.extend(
            repository
                .changes()
                .filter(|change| {
                    is_whole || (repository.has_file(change) && paths.contains(&change.path))
                })
                .cloned(),
        );
    }
    // A folder that was removed comes back as it was, and one that was made goes if it is empty.
    let above: std::collections::BTreeSet<TreePath> = changes
        .iter()
        .flat_map(|change| change.path.ancestors())
        .filter(|folder| !is_named(folder))
        .collect();
    let is_folder_above = |change: &&Change| {
        above.contains(&change.path)
            && (change.before.is_none() || !change.after.as_ref().is_some_and(Node::is_folder))
    };
    changes.extend(look.meaning.files.iter().filter(is_folder_above).cloned());
    changes.sort_by(|one, other| one.path.cmp(&other.path));
    changes
}
