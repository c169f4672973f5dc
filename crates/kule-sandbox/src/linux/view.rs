//! Building a run's view of the files from its list of mounts, and moving into it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::rc::Rc;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags,
};

use super::sys;
use crate::places::{self, kind_at, link, place};
use crate::{Mount, Site, Source};

const NO_SUID: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOSUID;
const WRITABLE: MountAttrFlags = NO_SUID.union(MountAttrFlags::MOUNT_ATTR_NODEV);
const READ_ONLY: MountAttrFlags = WRITABLE.union(MountAttrFlags::MOUNT_ATTR_RDONLY);
/// A device can be written on a read-only mount, but root cannot change its mode for the whole machine.
const DEVICE: MountAttrFlags = NO_SUID.union(MountAttrFlags::MOUNT_ATTR_RDONLY);

pub(super) fn enter(mounts: &[Mount], site: &Site, as_root: bool) -> io::Result<()> {
    // The scratch folder holds the contents of files, and stays behind with the old root.
    let scratch = memory("700")?;
    attach(&scratch, CWD, site.scaffold.as_os_str())?;
    let root = memory("755")?;
    attach(&root, &scratch, place(&scratch, "root".as_ref(), true)?)?;
    rustix::process::umask(Mode::WGRP | Mode::WOTH);

    let mut ordered: Vec<&Mount> = mounts.iter().collect();
    ordered.sort_by_key(|mount| mount.at.components().count());
    let folders = HashMap::from([(Path::new("/").as_os_str(), Rc::new(root.try_clone()?))]);
    let mut builder = Builder { folders, scratch: &scratch, site, as_root };
    for (number, mount) in ordered.into_iter().enumerate() {
        builder
            .mount(number, mount)
            .map_err(|error| io::Error::other(format!("{}: {error}", mount.at.display())))?;
    }

    drop(builder);
    sys::restrict_mount(&root, READ_ONLY, false)?;
    rustix::process::fchdir(&root)?;
    rustix::process::pivot_root(".", ".")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH)?;
    Ok(rustix::process::chdir("/")?)
}

struct Builder<'a> {
    /// Mounts come shallowest first, so none covers a folder that has been opened.
    folders: HashMap<&'a OsStr, Rc<OwnedFd>>,
    scratch: &'a OwnedFd,
    site: &'a Site,
    as_root: bool,
}

impl<'a> Builder<'a> {
    fn mount(&mut self, number: usize, Mount { at, source }: &'a Mount) -> io::Result<()> {
        let (parent, name) =
            (self.folder(at.parent().unwrap_or(at))?, at.file_name().ok_or(Errno::INVAL)?);
        let tree = match source {
            Source::Link(target) => return link(&parent, name, target),
            // The holder has settled these.
            Source::Layered { .. } => return Err(Errno::INVAL.into()),
            Source::Copy(tree) => {
                bind(CWD, &self.site.trees.get(*tree).ok_or(Errno::NOENT)?.view, WRITABLE)?
            }
            Source::Writable(path) => bind(CWD, path, WRITABLE)?,
            Source::ReadOnly(path) => bind(CWD, path, READ_ONLY)?,
            Source::Fresh => memory("1777")?,
            Source::Empty => file_system("tmpfs", &[("mode", "755")], READ_ONLY)?,
            Source::Hidden => match kind_at(&parent, name)? {
                Some(kind) => cover(kind)?,
                None => return Ok(()),
            },
            Source::File(content) => {
                let name = number.to_string();
                places::write(self.scratch, name.as_ref(), content)?;
                bind(self.scratch, name.as_ref(), READ_ONLY)?
            }
            Source::Devices => memory("755")?,
            Source::Processes => {
                file_system("proc", &[], WRITABLE | MountAttrFlags::MOUNT_ATTR_NOEXEC)?
            }
        };
        let is_folder =
            FileType::from_raw_mode(rustix::fs::fstat(&tree)?.st_mode) == FileType::Directory;
        attach(&tree, &parent, place(&parent, name, is_folder)?)?;
        match source {
            Source::Devices => add_devices(&tree),
            Source::Processes if self.as_root => guard_kernel_files(&tree),
            _ => Ok(()),
        }
    }

    /// Makes and opens a folder of the view.
    fn folder(&mut self, path: &'a Path) -> io::Result<Rc<OwnedFd>> {
        if let Some(known) = self.folders.get(path.as_os_str()) {
            return Ok(known.clone());
        }
        let (above, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let opened = places::enter(&*self.folder(above)?, name, OFlags::PATH)?;
        Ok(self.folders.entry(path.as_os_str()).or_insert(opened.into()).clone())
    }
}

fn add_devices(dev: &OwnedFd) -> io::Result<()> {
    for name in ["null", "zero", "full", "random", "urandom", "tty"] {
        attach(
            &bind(CWD, &Path::new("/dev").join(name), DEVICE)?,
            dev,
            place(dev, name.as_ref(), false)?,
        )?;
    }
    let terminals = file_system("devpts", &[("ptmxmode", "666"), ("mode", "620")], NO_SUID)?;
    attach(&terminals, dev, place(dev, "pts".as_ref(), true)?)?;
    let links = [
        ("ptmx", "pts/ptmx"),
        ("fd", "/proc/self/fd"),
        ("stdin", "fd/0"),
        ("stdout", "fd/1"),
        ("stderr", "fd/2"),
    ];
    Ok(links.into_iter().try_for_each(|(name, target)| rustix::fs::symlinkat(target, dev, name))?)
}

/// Root owns what `/proc` holds besides processes, and needs no capability to change the kernel's settings there.
fn guard_kernel_files(proc: &OwnedFd) -> io::Result<()> {
    let listing = rustix::fs::openat(
        proc,
        ".",
        OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    for entry in rustix::fs::Dir::new(listing)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        if entry.file_type() == FileType::Symlink
            || name.starts_with(|first: char| first == '.' || first.is_ascii_digit())
        {
            continue;
        }
        let is_public =
            rustix::fs::statat(proc, &*name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode & 0o004 != 0;
        let tree = if is_public {
            bind(proc, Path::new(&*name), READ_ONLY)?
        } else {
            cover(entry.file_type())?
        };
        attach(&tree, proc, OsStr::new(&*name))?;
    }
    Ok(())
}

/// An empty folder, or a file that cannot be opened.
fn cover(kind: FileType) -> io::Result<OwnedFd> {
    if kind == FileType::Directory {
        memory("555")
    } else {
        bind(CWD, Path::new("/dev/null"), READ_ONLY)
    }
}

fn bind(from: impl AsFd, path: &Path, attributes: MountAttrFlags) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = rustix::mount::open_tree(from, path, flags)?;
    sys::restrict_mount(&tree, attributes, true).map(|()| tree)
}

fn memory(mode: &str) -> io::Result<OwnedFd> {
    file_system("tmpfs", &[("mode", mode)], WRITABLE)
}

fn file_system(
    kind: &str,
    options: &[(&str, &str)],
    attributes: MountAttrFlags,
) -> io::Result<OwnedFd> {
    let context = rustix::mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    options
        .iter()
        .try_for_each(|(key, value)| rustix::mount::fsconfig_set_string(&context, *key, *value))?;
    rustix::mount::fsconfig_create(&context)?;
    Ok(rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?)
}

/// Mounts on `name` itself, even if a task has just made it a link.
fn attach(tree: &OwnedFd, parent: impl AsFd, name: &OsStr) -> io::Result<()> {
    Ok(rustix::mount::move_mount(tree, "", parent, name, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}
