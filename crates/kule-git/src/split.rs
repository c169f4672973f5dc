//! A split index, which holds only its differences from a shared one.

use std::collections::HashSet;
use std::io;

use gix::index::State;
use kule_tree::View;

use crate::{MAX_FILE, damaged, index};

pub(crate) const SHARED: &str = "sharedindex.";

/// The whole index that `own` stands for.
pub(crate) fn joined(own: State, checkout: &View) -> io::Result<State> {
    let Some(link) = own.link().filter(|link| !link.shared_index_checksum.is_null()) else {
        return Ok(own);
    };
    let name = format!("{SHARED}{}", link.shared_index_checksum);
    let bad = || damaged(format!("{name} is missing, or does not fit it"));
    let bytes = checkout.read(name.as_bytes(), MAX_FILE)?.ok_or_else(bad)?;
    let mut whole = index::parse(&bytes, Some(own.object_hash()))?;
    // The first entries replace shared ones, whose paths they take. The rest are new.
    let (mut entries, mut deleted) = (own.entries().iter(), HashSet::new());
    if let Some(bitmaps) = &link.bitmaps {
        let replace = |at: usize| {
            let (old, new) = (whole.entries_mut().get_mut(at)?, entries.next()?);
            (old.stat, old.id, old.flags, old.mode) = (new.stat, new.id, new.flags, new.mode);
            Some(())
        };
        bitmaps.replace.for_each_set_bit(replace).ok_or_else(bad)?;
        let delete = |at| (at < whole.entries().len() && deleted.insert(at)).then_some(());
        bitmaps.delete.for_each_set_bit(delete).ok_or_else(bad)?;
    }
    whole.remove_entries(|at, _, _| deleted.contains(&at));
    for new in entries {
        whole.dangerously_push_entry(new.stat, new.id, new.flags, new.mode, new.path(&own));
    }
    whole.sort_entries();
    whole.remove_tree();
    Ok(whole)
}
