//! Giving an index the times of the files that Kule has written.

use std::io;

use gix::index::entry::{Flags, Stat};
use kule_tree::{Cursor, Item, Kind, MAX_TEXT, TreePath, View};

use crate::restamp::time;
use crate::tree::blob_id;
use crate::{Id, index};

/// A checkout's index, with times for each entry that has none or `is_written`, and whose file holds just its blob.
/// Without them, git's plumbing takes the file for modified. `None` if there is no such entry.
pub fn refreshed(
    checkout: &View,
    work_tree: &View,
    is_written: &dyn Fn(&TreePath) -> bool,
) -> io::Result<Option<Vec<u8>>> {
    let (mut state, mut cursor) = (index::read(checkout, None)?, Cursor::new(work_tree));
    let mut is_changed = false;
    for (entry, path) in state.entries_mut_with_paths() {
        let is_plain = !entry
            .flags
            .intersects(Flags::STAGE_MASK | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE);
        let is_stale = |path: &TreePath| entry.stat == Stat::default() || is_written(path);
        if let Some(path) = TreePath::new(path).filter(|path| is_plain && is_stale(path))
            && let Ok(Some(stat)) =
                stat_if_same(cursor.folder_of(&path)?, path.name(), Id(entry.id))
        {
            (entry.stat, is_changed) = (stat, true);
        }
    }
    is_changed.then(|| index::to_bytes(state)).transpose()
}

/// The times are taken first, so that they vouch for no write that comes after the reading.
fn stat_if_same(folder: &View, name: &[u8], blob: Id) -> io::Result<Option<Stat>> {
    let Some(Item::OnDisk(dir, stat)) = folder.item(name)? else { return Ok(None) };
    let found = match stat.kind {
        Kind::File if stat.size <= MAX_TEXT => {
            blob_id(blob.0.kind(), dir.open_file(name)?.0, stat.size)?
        }
        Kind::Symlink => blob_id(blob.0.kind(), &dir.read_link(name)?[..], stat.size)?,
        _ => return Ok(None),
    };
    Ok((found == blob).then_some(Stat {
        mtime: time(stat.mtime),
        ctime: time(stat.ctime),
        dev: stat.dev as u32,
        ino: stat.ino as u32,
        uid: stat.uid,
        gid: stat.gid,
        size: stat.size as u32,
    }))
}
