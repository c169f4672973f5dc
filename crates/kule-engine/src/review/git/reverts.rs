//! Edits that the user had not committed, and that a `git restore`, `reset` or `stash` in the task takes away.

use kule_git::{Held, Objects};
use kule_tree::TreePath;

use crate::{Effect, Result, Review};

impl Review {
    /// The numbers of the effects that give such a file the content that it has in the base's HEAD.
    pub(in crate::review) fn reverts(&self) -> Result<Vec<usize>> {
        let (look, dir) = (&self.look, self.layout.main_dir());
        // Each of those commands writes the index.
        let mut written = look.meaning.repositories.iter().flat_map(|repository| &repository.rest);
        let is_rewritten = |effect: &Effect| {
            let file = effect.difference().filter(|file| file.from.is_none())?;
            (file.before.as_ref()?.hash()? != file.after.as_ref()?.hash()?)
                .then(|| file.path.clone())
        };
        if !written.any(|change| change.path.name() == b"index") {
            return Ok(Vec::new());
        }
        let (numbers, paths): (Vec<usize>, Vec<TreePath>) = (self.effects.iter().enumerate())
            .filter_map(|(number, effect)| Some((number, is_rewritten(effect)?)))
            .unzip();
        let Some(head) = self.head_in(&look.before) else { return Ok(Vec::new()) };
        let objects = Objects::open(&look.before.descend(&dir)?, &self.layout.real(&dir))?;
        let committed = objects.entries_in(head, &paths)?;
        let mut found = Vec::new();
        for (number, path, new) in itertools::izip!(numbers, paths, committed) {
            let held = Held { path, old: None, new };
            if new.is_some() && held.is_in(&look.after)? && !held.is_in(&look.before)? {
                found.push(number);
            }
        }
        Ok(found)
    }
}
