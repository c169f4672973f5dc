//! Edits that the user had not committed, and that a `git restore`, `reset` or `stash` in the task takes away.

use kule_git::{Held, Objects};
use kule_tree::{Node, TreePath};

use crate::{Effect, Result, Review};

impl Review {
    /// The numbers of the effects that give such a file the content that it has in the base's HEAD.
    pub(in crate::review) fn reverts(&self) -> Result<Vec<usize>> {
        let (look, dir) = (&self.look, self.layout.main_dir());
        // Each of those commands writes the index.
        let mut written = look.meaning.repositories.iter().flat_map(|repository| &repository.rest);
        if !written.any(|change| change.path.name() == b"index") {
            return Ok(Vec::new());
        }
        let rewritten = |(number, effect): (usize, &Effect)| {
            let file = effect.difference().filter(|file| file.from.is_none())?;
            let Some(Node::File { size, hash, .. }) = file.after else { return None };
            (file.before.as_ref()?.hash()? != hash).then(|| ((number, size), file.path.clone()))
        };
        let (files, paths): (Vec<_>, Vec<TreePath>) =
            self.effects.iter().enumerate().filter_map(rewritten).unzip();
        let Some(head) = self.head_in(&look.before) else { return Ok(Vec::new()) };
        let objects = Objects::open(&look.before.descend(&dir)?, &self.layout.real(&dir))?;
        let committed = objects.entries_in(head, &paths)?;
        let mut found = Vec::new();
        for ((number, size), path, new) in itertools::izip!(files, paths, committed) {
            let held = Held { path, old: None, new };
            // The size spares reading nearly every file again.
            if new.and_then(|entry| objects.size(entry.id)) == Some(size)
                && held.is_in(&look.after)?
                && !held.is_in(&look.before)?
            {
                found.push(number);
            }
        }
        Ok(found)
    }
}
