use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{AtFlags, CloneFlags, Mode};
use rustix::io::Errno;
pub(crate) use tempfile::tempfile as unnamed_file;

use crate::transfer::copy_hashing;
use crate::{Dir, Stat};

/// Only root could make one. A whole new layer of clones takes no space.
pub(crate) const HAS_WHITEOUTS: bool = false;
/// A sync of the whole disk may return early.
pub(crate) const MANY_SYNCS: usize = usize::MAX / 2;
pub(crate) const NO_ATTRIBUTE: Errno = Errno::NOATTR;

/// An entry whose mode can be changed. If its name is swapped for a link meanwhile, the link's mode is.
#[derive(Debug)]
pub(crate) struct Pinned(OwnedFd, Vec<u8>);

impl Pinned {
    pub fn at(parent: BorrowedFd<'_>, name: &[u8]) -> io::Result<(Self, Stat)> {
        let stat = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok((Self(parent.try_clone_to_owned()?, name.into()), stat.into()))
    }

    pub fn set_mode(&self, mode: Mode) -> rustix::io::Result<()> {
        rustix::fs::chmodat(&self.0, &self.1[..], mode, AtFlags::SYMLINK_NOFOLLOW)
    }
}

/// An APFS clone, or between two disks a copy.
pub(crate) fn clone_file(from: &File, stat: &Stat, folder: &Dir, name: &[u8]) -> io::Result<File> {
    // A clone of a file that is locked in the Finder could not be removed again.
    let is_locked = rustix::fs::fstat(from)?.st_flags & (libc::UF_IMMUTABLE | libc::UF_APPEND) != 0;
    if !is_locked && reflink(from, folder, name).is_ok() {
        return Ok(folder.open_file(name)?.0);
    }
    let to = folder.create_file(name, stat.mode)?;
    copy_hashing(from, &to).map(|_| to)
}

/// Makes a copy that shares its space, or fails.
pub(crate) fn reflink(from: &File, folder: &Dir, name: &[u8]) -> io::Result<()> {
    Ok(rustix::fs::fclonefileat(from, folder, name, CloneFlags::NOOWNERCOPY)?)
}

pub(crate) fn create_whiteout(_: &Dir, _: &[u8]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Whether a folder's times are sure to change when its names do.
pub(crate) fn stamps_folders(folder: &Dir) -> bool {
    let is_apfs =
        |disk: rustix::fs::StatFs| disk.f_fstypename.map(|byte| byte as u8).starts_with(b"apfs\0");
    rustix::fs::fstatfs(folder).is_ok_and(is_apfs)
}

/// Whether an edit keeps this attribute of a file. These two hold a compressed file's old content.
pub(crate) fn is_carried(name: &[u8]) -> bool {
    !matches!(name, b"" | b"com.apple.decmpfs" | b"com.apple.ResourceFork")
}

/// Starts every write to disk, and has this folder's disk empty its cache.
pub fn sync_disk(folder: impl AsFd) -> io::Result<()> {
    rustix::fs::sync();
    Ok(rustix::fs::fcntl_fullfsync(folder)?)
}
