//! Turning an edit of a masked file into one of the real file.

use kule_mask::{Found, Masked, has_placeholder};
use kule_tree::{Contents, Edit, Hash, MAX_TEXT, Node, Saved, Text, View};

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
    let is_masked = |edit: &Edit| edit.from.is_some() && masker.format_of(&edit.path).is_some();
    // The new files that hold a placeholder, if a masked file changes.
    let mut heirs = Vec::new();
    if edits.iter().any(is_masked) {
        for edit in edits.iter().filter(|edit| edit.from.is_none()) {
            let text = Text::of(contents, &edit.path, edit.to.as_ref().map(|saved| &saved.node))?;
            heirs.extend(text.filter(|text| has_placeholder(&text.0)));
        }
    }
    let has_moved = |masked: &Masked, left: Option<Text>| {
        let is_gone = |found: &&Found| !left.as_ref().is_some_and(|left| found.is_in(&left.0));
        let mut gone = masked.secrets.iter().filter(is_gone);
        gone.any(|found| heirs.iter().any(|text| found.is_in(&text.0)))
    };
    let mut clashes = Vec::new();
    for Edit { path, from, to } in edits {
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
        if let Some(masked) = &masked {
            if node.hash() != Some(Hash::of(&masked.text)) {
                refuse("it was saved just now".into());
            } else if has_moved(masked, Text::of(contents, path, to.as_ref().map(|to| &to.node))?) {
                refuse("a move would lose them".into());
            }
            *node = contents.blobs.put_file(&text, node.mode().unwrap_or(0o600))?;
        }
        if let Some(Saved { node: new @ Node::File { .. }, .. }) = to {
            let edited = Text::of(contents, path, Some(new))?;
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
    Ok(clashes)
}
