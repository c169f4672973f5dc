//! Making room for what a plan shows, in folders that a task can write in. No link there is followed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawMode};
use rustix::io::Errno;

/// Opens a folder that Kule has named.
pub(crate) fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    rustix::fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
        .map_err(|errno| io::Error::new(errno.kind(), format!("{}: {errno}", path.display())))
}

/// Makes sure that `name` is a folder, and opens it with `access`.
pub(crate) fn enter(parent: &OwnedFd, name: &OsStr, access: OFlags) -> io::Result<OwnedFd> {
    let flags = access | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, place(parent, name, true)?, flags, Mode::empty())?)
}

/// Makes a new file, which can be run if it is a script.
pub(crate) fn write(parent: &OwnedFd, name: &OsStr, content: &[u8]) -> io::Result<()> {
    create_file(parent, name, if content.starts_with(b"#!") { 0o755 } else { 0o644 })?
        .write_all(content)
}

/// Makes sure that `name` is something to mount on, and no link.
pub(crate) fn place<'a>(
    parent: &OwnedFd,
    name: &'a OsStr,
    is_folder: bool,
) -> io::Result<&'a OsStr> {
    match kind_at(parent, name)? {
        Some(kind) if kind != FileType::Symlink && (kind == FileType::Directory) == is_folder => {
            return Ok(name);
        }
        Some(_) => move_aside(parent, name)?,
        None => {}
    }
    let made = if is_folder {
        rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(0o755)).map_err(Into::into)
    } else {
        create_mount_point(parent, name)
    };
    unless_raced(made).map(|()| name)
}

pub(crate) fn link(parent: &OwnedFd, name: &OsStr, target: &OsStr) -> io::Result<()> {
    match rustix::fs::readlinkat(parent, name, Vec::new()) {
        Ok(found) if found.as_bytes() == target.as_encoded_bytes() => return Ok(()),
        Ok(_) => rustix::fs::unlinkat(parent, name, AtFlags::empty())?,
        Err(Errno::NOENT) => {}
        Err(_) => move_aside(parent, name)?,
    }
    unless_raced(rustix::fs::symlinkat(target, parent, name).map_err(Into::into))
}

/// In its home and its temporary folder, the task can put anything in a mount's way.
fn move_aside(parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
    if rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR).is_ok() {
        return Ok(());
    }
    let mut aside = name.to_owned();
    let found = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
    aside.push(format!(".moved-{}", found.st_ino));
    Ok(rustix::fs::renameat(parent, name, parent, &aside)?)
}

/// Another run of the task may be starting too.
fn unless_raced(made: io::Result<()>) -> io::Result<()> {
    made.or_else(
        |error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) },
    )
}

pub(crate) fn kind_at(parent: &OwnedFd, name: &OsStr) -> io::Result<Option<FileType>> {
    match rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(stat) => Ok(Some(FileType::from_raw_mode(stat.st_mode))),
        Err(Errno::NOENT) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}

/// It stays behind. A later run must not take it for an empty file, and a backup must not fail to
/// read it. So where it can be, it is a socket that nothing listens on.
fn create_mount_point(parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if rustix::fs::mknodat(parent, name, FileType::Socket, Mode::empty(), 0).is_ok() {
        return Ok(());
    }
    create_file(parent, name, 0).map(drop)
}

fn create_file(parent: &OwnedFd, name: &OsStr, mode: RawMode) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::from_raw_mode(mode))?.into())
}
