//! Writing a file or link in the staging folder, as it should be in its place.

use std::fs::File;
use std::io::{self, ErrorKind};

use rustix::fs::{AtFlags, Gid, Uid, XattrFlags};

use super::Saved;
use crate::stat::as_mode;
use crate::{At, Contents, Dir, Node, Stat, TreePath};

pub(super) struct Stage<'a> {
    pub(super) root: &'a Dir,
    pub(super) staging: &'a Dir,
    pub(super) contents: Contents<'a>,
    pub(super) durable: bool,
}

impl Stage<'_> {
    pub(super) fn write(
        &self,
        name: &[u8],
        path: &TreePath,
        old: Option<&Saved>,
        new: &Saved,
    ) -> io::Result<()> {
        let owner = match new.owner.or(old.and_then(|old| old.owner)) {
            Some(owner) => owner,
            None => inherited_owner(self.root, path)?,
        };
        match &new.node {
            Node::File { mode, hash, .. } => {
                let file = self.staging.create_file(name, 0o600).at(path)?;
                self.contents.copy_to(path, *hash, &file)?;
                if old.is_some() {
                    self.carry_attributes(path, &file);
                }
                set_owner(self.staging, name, owner);
                self.finish(&file, *mode, new).at(path)
            }
            Node::Symlink { target } => {
                self.staging.create_symlink(name, target, new.mtime).at(path)?;
                set_owner(self.staging, name, owner);
                Ok(())
            }
            _ => Err(io::Error::new(
                ErrorKind::Unsupported,
                format!("{path} is a device, FIFO or socket"),
            )),
        }
    }

    fn finish(&self, file: &File, mode: u32, new: &Saved) -> io::Result<()> {
        rustix::fs::fchmod(file, as_mode(mode))?;
        if let Some(mtime) = new.mtime {
            rustix::fs::futimens(file, &mtime.as_mtime())?;
        }
        if self.durable { file.sync_all() } else { Ok(()) }
    }

    /// An edit keeps the file's ACL, label and user attributes, as far as this user may set them.
    fn carry_attributes(&self, path: &TreePath, to: &File) {
        let Ok((from, _)) =
            self.root.descend(&path.parent()).and_then(|dir| dir.open_file(path.name()))
        else {
            return;
        };
        let mut names = [0; 4096];
        let length = rustix::fs::flistxattr(&from, &mut names).unwrap_or(0);
        for name in
            names[..length].split(|&byte| byte == 0).filter(|name| crate::os::is_carried(name))
        {
            let mut value = vec![0; 1 << 16];
            if let Ok(length) = rustix::fs::fgetxattr(&from, name, &mut value[..]) {
                let _ = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
            }
        }
    }
}

/// Who should own something new: what root makes in a user's folder is that user's, and a setgid folder hands down its group.
pub(super) fn inherited_owner(root: &Dir, path: &TreePath) -> io::Result<(u32, u32)> {
    let nearest = path.ancestors().find_map(|folder| root.descend(&folder).ok());
    let Stat { uid, gid, mode, .. } = nearest.as_ref().unwrap_or(root).own_stat()?;
    let inherits = mode & 0o2000 != 0 || rustix::process::geteuid().is_root();
    Ok((uid, if inherits { gid } else { rustix::process::getegid().as_raw() }))
}

/// Only root can give a file away, and others can choose only among their own groups.
pub(super) fn set_owner(dir: &Dir, name: &[u8], (uid, gid): (u32, u32)) {
    let uid = rustix::process::geteuid().is_root().then(|| Uid::from_raw(uid));
    let _ =
        rustix::fs::chownat(dir, name, uid, Some(Gid::from_raw(gid)), AtFlags::SYMLINK_NOFOLLOW);
}
