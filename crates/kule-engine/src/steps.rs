//! Saved states of a task's copy. Step 0 is the snapshot, and each later one holds its changes from the one before.

use std::sync::Arc;

use kule_git::is_in_git;
use kule_tree::{Change, Node, Overrides, Text, TreePath};

use crate::copy::{Held, Look, apply};
use crate::store::Durability;
use crate::{Engine, Error, Happening, Result, Task, count, now};

#[derive(Clone, Debug)]
pub struct Step {
    pub number: u32,
    pub time: i64,
    /// The command or tool call that led to it. The task may have written this.
    pub label: String,
    /// A repository changed.
    pub git: bool,
    pub(crate) base: Option<i64>,
    pub(crate) changes: Vec<Change>,
}

/// The label of changes that no finished command or tool call accounts for.
pub(crate) const UNSAVED: &str = "changes since the last step";
const MAX_LABEL: usize = 200;
const MAX_SHOWN_FILES: usize = 50;
const MAX_SHOWN_BYTES: u64 = 4 << 20;

impl Engine {
    pub fn steps(&self, task: &Task) -> Result<Vec<Step>> {
        self.store.steps(&task.id)
    }

    /// Both sides of the first text files that a step changed, up to a few megabytes in all.
    pub fn step_texts(&self, task: &Task, number: u32) -> Result<Vec<(Change, Text, Text)>> {
        let (held, mut texts, mut room) = (self.hold(task)?, Vec::new(), MAX_SHOWN_BYTES);
        let changes = self
            .store
            .steps_between(&task.id, number, number)?
            .into_iter()
            .flat_map(|step| step.changes);
        let size = |node: &Option<Node>| {
            if let Some(Node::File { size, .. }) = node { Some(*size) } else { None }
        };
        for change in changes.filter(|change| !is_in_git(&change.path)) {
            let bytes = [&change.before, &change.after]
                .into_iter()
                .filter_map(size)
                .reduce(|old, new| old + new);
            let Some(left) = bytes
                .and_then(|bytes| room.checked_sub(bytes))
                .filter(|_| texts.len() < MAX_SHOWN_FILES)
            else {
                continue;
            };
            let side = |node: &Option<Node>| Text::of(held.contents(), &change.path, node.as_ref());
            if let Some((before, after)) = side(&change.before)?.zip(side(&change.after)?) {
                room = left;
                texts.push((change, before, after));
            }
        }
        Ok(texts)
    }

    /// Saves a step, if the copy has changed since the last.
    pub fn save_step(&self, task: &Task, label: &str) -> Result<Option<Step>> {
        let held = self.hold(task)?;
        held.save_step(&held.glance()?, label, Durability::Relaxed)
    }
}

impl Held<'_> {
    pub fn save_step(
        &self,
        look: &Look,
        label: &str,
        durability: Durability,
    ) -> Result<Option<Step>> {
        let found = self.since_last_step(look)?;
        found.map(|found| self.add_step(look, label, found, durability)).transpose()
    }

    pub fn add_step(
        &self,
        look: &Look,
        label: &str,
        (changes, git): (Vec<Change>, bool),
        durability: Durability,
    ) -> Result<Step> {
        let (store, id) = (&self.engine.store, &self.task.id);
        let label = label[..label.floor_char_boundary(MAX_LABEL)].to_owned();
        let step = Step {
            number: store.last_step(id)? + 1,
            time: now(),
            label,
            git,
            base: look.base_id,
            changes,
        };
        store.transaction(durability, || {
            store.add_step(id, &step)?;
            store.note(
                id,
                &Happening::Step {
                    number: step.number,
                    label: step.label.clone(),
                    files: step.paths().count(),
                },
            )
        })?;
        Ok(step)
    }

    /// The changes since the last step, and whether they change a repository. `None` if they mean nothing.
    fn since_last_step(&self, look: &Look) -> Result<Option<(Vec<Change>, bool)>> {
        let stepped = Arc::new(self.engine.store.stepped(&self.task.id)?);
        let changes = self.changes_since(&stepped, look)?;
        let meaning = self.meaning(&self.view(stepped), &look.after, changes.clone())?;
        Ok((!meaning.is_empty()).then(|| (changes, meaning.has_git())))
    }

    /// The copy at a step, and the base that it had.
    pub fn state_at(&self, number: u32) -> Result<(Arc<Overrides>, Option<i64>)> {
        let steps = self.engine.store.steps_between(&self.task.id, 1, number)?;
        let unknown = || {
            Error::new(
                format!("task {} has no step {number}", self.task.id),
                format!("`kule steps {}` lists them", self.task.id),
            )
        };
        let steps = steps.get(..number as usize).ok_or_else(unknown)?;
        let mut state = Overrides::new();
        apply(&mut state, steps.iter().flat_map(|step| &step.changes));
        Ok((state.into(), steps.last().and_then(|step| step.base)))
    }

    /// A copy is not synced to disk, so a power cut can take what was last written in it.
    /// A backup without extended attributes loses deletions.
    pub fn check_after_restart(&self) -> Result<()> {
        let (engine, id) = (self.engine, &self.task.id);
        engine.store.forget_pending(id)?;
        if let Some((changes, _)) = self.since_last_step(&self.look()?)? {
            let step = engine.store.last_step(id)?;
            engine.front.notice(&format!(
                "the machine has restarted or Kule's home was copied, and task {id} differs from its last step in {}; if a power cut or the copying did that, `kule rewind {id} --to {step}` mends it",
                count(changes.len(), "path")
            ));
        }
        engine.store.set_boot(id, &engine.epoch())
    }
}

impl Step {
    pub fn paths(&self) -> impl Iterator<Item = &TreePath> {
        named_paths(&self.changes)
    }
}

/// The paths that a person would say have changed, given changes in path order.
pub(crate) fn named_paths(changes: &[Change]) -> impl Iterator<Item = &TreePath> {
    (0..changes.len())
        .filter(|&at| !is_in_git(&changes[at].path) && !is_implied(changes, at))
        .map(|at| &changes[at].path)
}

/// Whether a change only makes or removes a folder, for the changes in it.
pub(crate) fn is_implied(changes: &[Change], at: usize) -> bool {
    let Change { path, before, after } = &changes[at];
    matches!((before, after), (None, Some(Node::Folder { .. })) | (Some(Node::Folder { .. }), None))
        && changes.get(at + 1).is_some_and(|next| next.path.starts_with(path))
}
