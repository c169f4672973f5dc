//! Rebuilding a folder of the snapshot in the upper layer, where overlayfs can rename it.
//!
//! The folder's entries move to a new twin beside it, which then takes its name. That changes
//! nothing that a command could not, and follows no link.

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

use crate::Layers;
use crate::places::open_folder;

pub(super) struct Rebuilder<'a> {
    pub(super) overlay: &'a Layers,
    pub(super) view: BorrowedFd<'a>,
}

const TWIN: &str = ".kule-renaming";

impl Rebuilder<'_> {
    /// Whether a layer of the snapshot shows through in `folder`.
    pub(super) fn is_stuck(&self, folder: &Path) -> bool {
        let in_layer = |layer: &Path, path: &Path| {
            open_folder(layer).and_then(|layer| Ok(enter(layer, path)?))
        };
        let is_opaque = |path: &Path| {
            in_layer(&self.overlay.upper, path).is_ok_and(|dir| {
                rustix::fs::fgetxattr(dir, "user.overlay.opaque", &mut [0; 1]).is_ok()
            })
        };
        self.overlay.lower.iter().any(|layer| in_layer(layer, folder).is_ok())
            && !folder.ancestors().any(is_opaque)
    }

    pub(super) fn rebuild(&self, folder: &Path) -> io::Result<()> {
        let journal = self.finish_interrupted()?;
        if !self.is_stuck(folder) {
            return Ok(());
        }
        let parent = enter(self.view, folder.parent().unwrap_or(folder))?;
        if rustix::fs::statat(&parent, TWIN, rustix::fs::AtFlags::SYMLINK_NOFOLLOW).is_ok() {
            return Err(Errno::EXIST.into());
        }
        journal.write_all_at(folder.as_os_str().as_bytes(), 0)?;
        rustix::fs::mkdirat(&parent, TWIN, Mode::RWXU)?;
        self.finish(folder, &journal)
    }

    /// Finishes the rebuild in the journal, if there is one. Returns the journal, locked and empty.
    pub(super) fn finish_interrupted(&self) -> io::Result<File> {
        let mut journal = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&self.overlay.rename_journal)?;
        journal.lock()?;
        let mut folder = Vec::new();
        if journal.read_to_end(&mut folder)? > 0 {
            // A folder that could not be finished has been put back together.
            let _ = self.finish(Path::new(OsStr::from_bytes(&folder)), &journal);
        }
        Ok(journal)
    }

    fn finish(&self, folder: &Path, journal: &File) -> io::Result<()> {
        let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else {
            return journal.set_len(0);
        };
        let Some(parent) =
            enter(self.view, parent).ok().filter(|parent| enter(parent, TWIN.as_ref()).is_ok())
        else {
            return journal.set_len(0);
        };
        let (name, twin) = (CString::new(name.as_bytes())?, CString::new(TWIN)?);
        let moved = replace_with_twin(&parent, &name, &twin);
        if moved.is_err() {
            // Most likely the disk is full. Moving back copies nothing, as each entry is in the upper layer now.
            merge(&parent, &twin, &parent, &name, false)?;
            rustix::fs::unlinkat(&parent, &twin, rustix::fs::AtFlags::REMOVEDIR)?;
        }
        journal.set_len(0).and(moved)
    }
}

fn replace_with_twin(parent: &OwnedFd, name: &CString, twin: &CString) -> io::Result<()> {
    loop {
        match merge(parent, name, parent, twin, true) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        match rustix::fs::renameat(parent, twin, parent, name) {
            // Something wrote in the folder meanwhile.
            Err(Errno::NOTEMPTY) => {}
            result => return Ok(result?),
        }
    }
}

/// Moves all that one folder holds into another, and with `take_after` its mode, times and attributes too.
fn merge(
    from_parent: &OwnedFd,
    from: &CString,
    to_parent: &OwnedFd,
    to: &CString,
    take_after: bool,
) -> io::Result<()> {
    let as_path = |name: &CString| Path::new(OsStr::from_bytes(name.as_bytes())).to_owned();
    let (from, to) = (enter(from_parent, &as_path(from))?, enter(to_parent, &as_path(to))?);
    let stat = rustix::fs::fstat(&from)?;
    let names: Vec<CString> = rustix::fs::Dir::read_from(&from)?
        .map(|entry| Ok(entry?.file_name().to_owned()))
        .collect::<io::Result<_>>()?;
    for name in names.iter().filter(|name| !matches!(name.as_bytes(), b"." | b"..")) {
        match rustix::fs::renameat(&from, name, &to, name) {
            Ok(()) | Err(Errno::NOENT) => {}
            Err(Errno::XDEV | Errno::NOTEMPTY) => {
                rustix::fs::mkdirat(&to, name, Mode::RWXU)
                    .or_else(|errno| if errno == Errno::EXIST { Ok(()) } else { Err(errno) })?;
                merge(&from, name, &to, name, take_after)?;
                rustix::fs::unlinkat(&from, name, rustix::fs::AtFlags::REMOVEDIR)
                    .or_else(|errno| if errno == Errno::NOTEMPTY { Ok(()) } else { Err(errno) })?;
            }
            Err(errno) => return Err(errno.into()),
        }
    }
    if take_after { copy_metadata(&from, &stat, &to) } else { Ok(()) }
}

fn copy_metadata(from: &OwnedFd, stat: &rustix::fs::Stat, to: &OwnedFd) -> io::Result<()> {
    let mut names = [0; 4096];
    let length = rustix::fs::flistxattr(from, &mut names).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut value = [0; 4096];
        if let Ok(length) = rustix::fs::fgetxattr(from, name, &mut value) {
            let _ = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
    rustix::fs::fchmod(to, Mode::from_raw_mode(stat.st_mode))?;
    let times = Timestamps {
        last_access: Timespec { tv_sec: stat.st_atime, tv_nsec: stat.st_atime_nsec as _ },
        last_modification: Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ },
    };
    Ok(rustix::fs::futimens(to, &times)?)
}

fn enter(dir: impl AsFd, path: &Path) -> rustix::io::Result<OwnedFd> {
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
    rustix::fs::openat2(
        dir,
        Path::new(".").join(path),
        OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
        resolve,
    )
}
