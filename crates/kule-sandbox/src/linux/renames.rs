//! Finding the folders of the copy that a held rename is about to move.
//!
//! This runs with the sandbox's rights and decides nothing: the kernel checks the call when it
//! goes on. So it does no harm if the caller changes a path meanwhile.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::sys;
use crate::{AbsPath, Mount, Source};

/// The copy's path and device in this view.
pub(super) struct Renames(Option<(AbsPath, u64)>);

impl Renames {
    pub(super) fn new(mounts: &[Mount]) -> io::Result<Self> {
        let copy = mounts.iter().find(|mount| mount.source == Source::Copy);
        copy.map(|copy| Ok((copy.at.clone(), copy.at.metadata()?.dev()))).transpose().map(Self)
    }

    /// Paths within the copy. Empty if the call moves no folder there, or will fail anyway.
    pub(super) fn folders_moved_by(&self, call: &libc::seccomp_notif) -> Vec<OsString> {
        self.find(call).unwrap_or_default().into_iter().map(Into::into).collect()
    }

    fn find(&self, call: &libc::seccomp_notif) -> Option<Vec<PathBuf>> {
        let (cwd, args) = (libc::AT_FDCWD as u64, call.data.args);
        let ([from_dir, from, to_dir, to], flags) = match libc::c_long::from(call.data.nr) {
            libc::SYS_renameat2 => ([args[0], args[1], args[2], args[3]], args[4] as u32),
            libc::SYS_renameat => ([args[0], args[1], args[2], args[3]], 0),
            _ => ([cwd, args[0], cwd, args[1]], 0),
        };
        let is_folder = |path: &Path| fs::symlink_metadata(path).is_ok_and(|found| found.is_dir());
        let (from, is_exchange) =
            (argument(call.pid, from_dir, from)?, flags & libc::RENAME_EXCHANGE != 0);
        if !is_exchange && !is_folder(&from) {
            return None;
        }
        let to = argument(call.pid, to_dir, to)?;
        let (inner_from, inner_to) = (self.in_copy(&from)?, self.in_copy(&to)?);
        let can_succeed = match fs::symlink_metadata(&to) {
            Ok(_) if is_exchange => fs::symlink_metadata(&from).is_ok(),
            Ok(found) => {
                flags & libc::RENAME_NOREPLACE == 0
                    && found.is_dir()
                    && fs::read_dir(&to).ok()?.next().is_none()
            }
            Err(_) => !is_exchange,
        };
        if !can_succeed || inner_to.starts_with(&inner_from) || inner_from.starts_with(&inner_to) {
            return None;
        }
        let sides = [(is_folder(&from), inner_from), (is_exchange && is_folder(&to), inner_to)];
        Some(sides.into_iter().filter_map(|(moves, folder)| moves.then_some(folder)).collect())
    }

    /// Where `path` is within the copy, if that is in a folder that the caller may write.
    fn in_copy(&self, path: &Path) -> Option<PathBuf> {
        let (top, device) = self.0.as_ref()?;
        let parent = fs::canonicalize(path.parent()?).ok()?;
        rustix::fs::access(&parent, Access::WRITE_OK).ok()?;
        (parent.metadata().ok()?.dev() == *device)
            .then_some(parent.strip_prefix(top).ok()?.join(path.file_name()?))
    }
}

/// A path argument of a held call, spelled so that this process finds the same thing.
fn argument(pid: u32, dir: u64, address: u64) -> Option<PathBuf> {
    let mut buffer = [0; libc::PATH_MAX as usize];
    let read = sys::read_memory(pid, address, &mut buffer).ok()?;
    let path =
        Path::new(OsStr::from_bytes(&buffer[..buffer[..read].iter().position(|&byte| byte == 0)?]));
    let caller = PathBuf::from(format!("/proc/{pid}"));
    let path = match (path.strip_prefix("/proc/self"), dir as i32) {
        (Ok(rest), _) => caller.join(rest),
        (_, libc::AT_FDCWD) => caller.join("cwd").join(path),
        (_, fd) => caller.join(format!("fd/{fd}")).join(path),
    };
    // Collecting drops a final slash, which would make a look at the path follow a link.
    Some(path.components().collect())
}
