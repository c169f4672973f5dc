//! Turning an edit of a masked file into one of the real file.

use std::collections::BTreeSet;

use kule_mask::{Found, has_placeholder};
use kule_tree::{Contents, Edit, Hash, MAX_TEXT, Node, Saved, Text, TreePath, View};

use super::conflict::{Clashing, SECRETS};
use crate::masking::Masker;
use crate::{Result, escape};

/// `edits` were fitted to the masked view of `real`. Returns what stands in their way.
pub(super) fn unmask(
    edits: &mut [Edit],
    masker: &Masker,
    real: &View,
    contents: Contents<'_>,
) -> Result<Vec<Clashing>> {
    let (mut clashes, mut dropped) = (Vec::new(), Vec::new());
    for Edit { path, from, to } in &mut *edits {
        let (Some(format), Some(Saved { node: node @ Node::File { .. }, .. })) =
            (masker.format_of(path), from)
        else {
            continue;
        };
        let Ok(Some(text)) = real.descend(&path.parent())?.read(path.name(), MAX_TEXT) else {
            clashes.push(Clashing::new(path, SECRETS.to_owned() + "it cannot be read as text"));
            continue;
        };
        let mut refuse = |why: String| clashes.push(Clashing::new(path, SECRETS.to_owned() + &why));
        let masked = masker.masked(path, &text);
        let edited = Text::of(contents, path, to.as_ref().map(|to| &to.node))?;
        if let Some(masked) = &masked {
            if node.hash() != Some(Hash::of(&masked.text)) {
                refuse("it was saved just now".into());
            } else {
                let is_gone =
                    |found: &&Found| !edited.as_ref().is_some_and(|new| found.is_in(&new.0));
                let gone = masked.secrets.iter().filter(is_gone);
                dropped.extend(gone.map(|found| (path.clone(), found.clone())));
            }
            *node = contents.blobs.put_file(&text, node.mode().unwrap_or(0o600))?;
        }
        if let Some(Saved { node: new @ Node::File { .. }, .. }) = to {
            if masked.is_none() && !edited.as_ref().is_some_and(|new| has_placeholder(&new.0)) {
                continue;
            }
            // A value that is revealed or tracked must not give way to its placeholder either.
            let all = kule_mask::mask(format, &text, &[]);
            let edited = edited
                .map_or_else(|| Err("its values".into()), |edited| all.restore(format, &edited.0));
            match edited {
                Ok(text) => *new = contents.blobs.put_file(&text, new.mode().unwrap_or(0o600))?,
                Err(key) => refuse(format!(
                    "the task's edit would leave a placeholder in place of {}",
                    escape(key)
                )),
            }
        }
    }
    let moved = moved(&dropped, edits, contents)?.into_iter();
    let refuse = |path| Clashing::new(path, SECRETS.to_owned() + "a move would lose them");
    Ok(moved.map(refuse).chain(clashes).collect())
}

/// The files that have dropped a placeholder which a new file holds.
fn moved<'a>(
    dropped: &'a [(TreePath, Found)],
    edits: &[Edit],
    contents: Contents<'_>,
) -> Result<BTreeSet<&'a TreePath>> {
    let mut moved = BTreeSet::new();
    for Edit { path, to, .. } in
        edits.iter().filter(|edit| edit.from.is_none() && !dropped.is_empty())
    {
        let text = Text::of(contents, path, to.as_ref().map(|to| &to.node))?;
        let Some(text) = text.filter(|text| has_placeholder(&text.0)) else { continue };
        moved
            .extend(dropped.iter().filter(|(_, found)| found.is_in(&text.0)).map(|(path, _)| path));
    }
    Ok(moved)
}
