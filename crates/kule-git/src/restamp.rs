//! Making a copied index describe the copied files.

use gix::index::entry::stat;
use kule_tree::{Copied, Restamp, Time};

use crate::index;

/// Holds the owner that files have inside the sandbox.
pub struct Restamper {
    pub uid: u32,
    pub gid: u32,
}

impl Restamp for Restamper {
    fn restamp(&self, bytes: &[u8], files: &dyn Fn(&[u8]) -> Option<Copied>) -> Option<Vec<u8>> {
        let mut state = index::parse(bytes, None).ok().filter(|state| state.link().is_none())?;
        for (entry, path) in state.entries_mut_with_paths() {
            let Some(Copied { original, ino, ctime }) = files(path) else { continue };
            let stat = &mut entry.stat;
            // Only an entry that git would call clean in the workspace may be called clean in the copy.
            if (stat.mtime, stat.ctime, stat.size, stat.ino)
                == (
                    time(original.mtime),
                    time(original.ctime),
                    original.size as u32,
                    original.ino as u32,
                )
            {
                (stat.ctime, stat.ino, stat.uid, stat.gid) =
                    (time(ctime), ino as u32, self.uid, self.gid);
            }
        }
        index::to_bytes(state).ok()
    }
}

pub(crate) fn time(time: Time) -> stat::Time {
    stat::Time { secs: time.secs as u32, nsecs: time.nanos }
}
