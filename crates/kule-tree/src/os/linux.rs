use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::fs::{MemfdFlags, Mode, OFlags};
use rustix::io::Errno;

use crate::{Dir, Stat};

/// Whether a layer can mark a deletion.
pub(crate) const HAS_WHITEOUTS: bool = true;
/// Past this many files, one sync of the whole disk is quicker than one of each, even if it waits for a build.
pub(crate) const MANY_SYNCS: usize = 4000;
pub(crate) const NO_ATTRIBUTE: Errno = Errno::NODATA;

/// An entry whose mode can be changed, even if its name is swapped for a link meanwhile.
#[derive(Debug)]
pub(crate) struct Pinned(OwnedFd);

impl Pinned {
    pub fn at(parent: BorrowedFd<'_>, name: &[u8]) -> io::Result<(Self, Stat)> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let entry = rustix::fs::openat(parent, name, flags, Mode::empty())?;
        Ok(rustix::fs::fstat(&entry).map(|stat| (Self(entry), stat.into()))?)
    }

    pub fn set_mode(&self, mode: Mode) -> rustix::io::Result<()> {
        rustix::fs::chmod(format!("/proc/self/fd/{}", self.0.as_raw_fd()), mode)
    }
}

/// Copies in the kernel, by reflink where the disk has them, and keeps holes.
pub(crate) fn clone_file(from: &File, stat: &Stat, folder: &Dir, name: &[u8]) -> io::Result<File> {
    let to = folder.create_file(name, stat.mode)?;
    if stat.allocated >= stat.size {
        return copy_range(from, &to, 0, stat.size).map(|()| to);
    }
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(from, rustix::fs::SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return to.set_len(stat.size).map(|()| to),
            start => start?,
        };
        end = rustix::fs::seek(from, rustix::fs::SeekFrom::Hole(start))?;
        copy_range(from, &to, start, end)?;
    }
}

fn copy_range(mut from: &File, mut to: &File, mut start: u64, end: u64) -> io::Result<()> {
    while start < end {
        let (length, mut at) = ((end - start).min(1 << 30) as usize, start);
        match rustix::fs::copy_file_range(from, Some(&mut start), to, Some(&mut at), length) {
            Ok(1..) => {}
            // Between two file systems the call is refused; the library knows the next best way.
            Ok(0) | Err(_) => {
                from.seek(SeekFrom::Start(start))?;
                to.seek(SeekFrom::Start(start))?;
                return io::copy(&mut from.take(end - start), &mut to).map(drop);
            }
        }
    }
    Ok(())
}

/// Makes a copy that shares its space, or fails.
pub(crate) fn reflink(from: &File, folder: &Dir, name: &[u8]) -> io::Result<()> {
    Ok(rustix::fs::ioctl_ficlone(folder.create_file(name, 0o600)?, from)?)
}

pub(crate) fn create_whiteout(folder: &Dir, name: &[u8]) -> io::Result<()> {
    Ok(rustix::fs::mknodat(folder, name, rustix::fs::FileType::CharacterDevice, Mode::empty(), 0)?)
}

pub(crate) fn unnamed_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("masked", MemfdFlags::CLOEXEC)?.into())
}

/// Whether a folder's times are sure to change when its names do. A network's or a virtual machine's share may keep stale ones.
pub(crate) fn stamps_folders(folder: &Dir) -> bool {
    // ext4, XFS, Btrfs, F2FS, ZFS and tmpfs.
    const LOCAL: [u32; 6] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x2fc1_2fc1, 0x0102_1994];
    rustix::fs::fstatfs(folder).is_ok_and(|disk| LOCAL.contains(&(disk.f_type as u32)))
}

/// Whether an edit keeps this attribute of a file.
pub(crate) fn is_carried(name: &[u8]) -> bool {
    (name.starts_with(b"user.") && !name.starts_with(b"user.overlay."))
        || matches!(name, b"system.posix_acl_access" | b"security.selinux")
}

/// Waits until all that was written to this folder's disk is on it.
pub fn sync_disk(folder: impl AsFd) -> io::Result<()> {
    Ok(rustix::fs::syncfs(folder)?)
}
