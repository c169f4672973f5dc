//! Finding the folders of the copy that a held rename is about to move.
//!
//! This runs with the sandbox's rights and decides nothing: the kernel checks the call when it
//! goes on. So it does no harm if the caller changes a path meanwhile.

use std::ffi::OsString;
use std::fs;
use std::io;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::sys;
use crate::{AbsPath, Mount, Site, Source};

/// The number, path and device of each overlay in this view.
pub(super) struct Renames(Vec<(usize, AbsPath, u64)>);

/// A folder of one of the site's trees.
pub(super) type Folder = (usize, OsString);

impl Renames {
    pub(super) fn new(mounts: &[Mount], site: &Site) -> io::Result<Self> {
        let overlays = mounts.iter().filter_map(|mount| match mount.source {
            Source::Copy(tree) if site.trees.get(tree)?.overlay.is_some() => {
                Some((tree, &mount.at))
            }
            _ => None,
        });
        overlays
            .map(|(tree, at)| Ok((tree, at.clone(), at.metadata()?.dev())))
            .collect::<io::Result<_>>()
            .map(Self)
    }

    pub(super) fn are_needed(&self) -> bool {
        !self.0.is_empty()
    }

    /// Empty if the call moves no folder of an overlay, or will fail anyway.
    pub(super) fn folders_moved_by(&self, call: &libc::seccomp_notif) -> Vec<Folder> {
        self.find(call).unwrap_or_default()
    }

    fn find(&self, call: &libc::seccomp_notif) -> Option<Vec<Folder>> {
        let (cwd, args) = (libc::AT_FDCWD as u64, call.data.args);
        let ([from_dir, from, to_dir, to], flags) = match libc::c_long::from(call.data.nr) {
            libc::SYS_renameat2 => ([args[0], args[1], args[2], args[3]], args[4] as u32),
            libc::SYS_renameat => ([args[0], args[1], args[2], args[3]], 0),
            other if super::filter::RENAMES.contains(&other) => ([cwd, args[0], cwd, args[1]], 0),
            _ => return None,
        };
        let is_folder = |path: &Path| fs::symlink_metadata(path).is_ok_and(|found| found.is_dir());
        let (from, is_exchange) =
            (argument(call.pid, from_dir, from)?, flags & libc::RENAME_EXCHANGE != 0);
        if !is_exchange && !is_folder(&from) {
            return None;
        }
        let to = argument(call.pid, to_dir, to)?;
        let ((tree, inner_from), (to_tree, inner_to)) = (self.in_copy(&from)?, self.in_copy(&to)?);
        let can_succeed = match fs::symlink_metadata(&to) {
            Ok(_) if is_exchange => fs::symlink_metadata(&from).is_ok(),
            Ok(found) => {
                flags & libc::RENAME_NOREPLACE == 0
                    && found.is_dir()
                    && fs::read_dir(&to).ok()?.next().is_none()
            }
            Err(_) => !is_exchange,
        };
        if !can_succeed
            || tree != to_tree
            || inner_to.starts_with(&inner_from)
            || inner_from.starts_with(&inner_to)
        {
            return None;
        }
        let sides = [(is_folder(&from), inner_from), (is_exchange && is_folder(&to), inner_to)];
        Some(
            sides
                .into_iter()
                .filter_map(|(moves, folder)| moves.then_some((tree, folder.into())))
                .collect(),
        )
    }

    /// Where `path` is within the copy, if that is in a folder that the caller may write.
    fn in_copy(&self, path: &Path) -> Option<(usize, PathBuf)> {
        let parent = fs::canonicalize(path.parent()?).ok()?;
        rustix::fs::access(&parent, Access::WRITE_OK).ok()?;
        let device = parent.metadata().ok()?.dev();
        let (tree, top, _) = self.0.iter().find(|overlay| overlay.2 == device)?;
        Some((*tree, parent.strip_prefix(top).ok()?.join(path.file_name()?)))
    }
}

/// A path argument of a held call, spelled so that this process finds the same thing.
fn argument(pid: u32, dir: u64, address: u64) -> Option<PathBuf> {
    let path = sys::read_path(pid, address)?;
    let caller = PathBuf::from(format!("/proc/{pid}"));
    let path = match (path.strip_prefix("/proc/self"), dir as i32) {
        (Ok(rest), _) => caller.join(rest),
        (_, libc::AT_FDCWD) => caller.join("cwd").join(&path),
        (_, fd) => caller.join(format!("fd/{fd}")).join(&path),
    };
    // Collecting drops a final slash, which would make a look at the path follow a link.
    Some(path.components().collect())
}
