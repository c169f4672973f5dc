//! An open folder, through which no symlink is followed.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use bstr::BString;
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use crate::context::{At, present};
use crate::loans::Loans;
use crate::spelling::Spelling;
use crate::stat::as_mode;
use crate::{Kind, Stat, Time, TreePath, os};

const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

#[derive(Clone, Debug)]
pub struct Dir {
    fd: Arc<(OwnedFd, Spelling)>,
    loans: Option<Arc<Loans>>,
}

impl Dir {
    /// Opens a root that the user or Kule named.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(rustix::fs::open(path, READ | OFlags::DIRECTORY, Mode::empty())
            .at(path.display())?
            .into())
    }

    /// Lets this folder and those entered from it read entries whose mode forbids their own owner to.
    pub fn lending(self) -> Self {
        Self { loans: Some(Arc::default()), ..self }
    }

    pub fn enter(&self, name: &[u8]) -> io::Result<Self> {
        let mut fd = self.open_entry(name, OFlags::DIRECTORY)?;
        if let Some(loans) = &self.loans
            && rustix::fs::fstat(&fd)?.st_mode & 0o100 == 0
        {
            loans.take(self.as_fd(), name)?;
            fd = self.open_entry(name, OFlags::DIRECTORY)?;
        }
        Ok(Self { fd: Arc::new((fd, self.fd.1.for_subfolder())), loans: self.loans.clone() })
    }

    pub fn descend(&self, path: &TreePath) -> io::Result<Self> {
        path.components().try_fold(self.clone(), |dir, name| dir.enter(name))
    }

    /// Opens a regular file. Anything else of that name is not found.
    pub fn open_file(&self, name: &[u8]) -> io::Result<(File, Stat)> {
        // Opening a FIFO would wait for a writer.
        let file = File::from(self.open_entry(name, OFlags::NONBLOCK | OFlags::NOCTTY)?);
        let stat = self.corrected(rustix::fs::fstat(&file)?);
        if stat.kind == Kind::File { Ok((file, stat)) } else { Err(ErrorKind::NotFound.into()) }
    }

    fn open_entry(&self, name: &[u8], flags: OFlags) -> io::Result<OwnedFd> {
        let open =
            || rustix::fs::openat(self, name, READ | OFlags::NOFOLLOW | flags, Mode::empty());
        match (open(), &self.loans) {
            (Err(Errno::ACCESS), Some(loans)) => {
                loans.take(self.as_fd(), name)?;
                Ok(open()?)
            }
            (Err(Errno::LOOP | Errno::NXIO), _) => Err(ErrorKind::NotFound.into()),
            (result, _) => Ok(result?),
        }
    }

    /// The names in this folder, sorted.
    pub fn names(&self) -> io::Result<Vec<BString>> {
        let mut names = Vec::new();
        for entry in rustix::fs::Dir::read_from(self)? {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(BString::from(name)),
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    pub fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        let stat =
            present(rustix::fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW).map_err(Into::into))?;
        Ok(stat.map(|stat| self.corrected(stat)))
    }

    /// Whether the entry that `name` leads to has just that name.
    pub(crate) fn spells(&self, name: &[u8]) -> io::Result<bool> {
        self.fd.1.is_exact(self, name)
    }

    pub fn own_stat(&self) -> io::Result<Stat> {
        Ok(self.corrected(rustix::fs::fstat(self)?))
    }

    fn corrected(&self, stat: rustix::fs::Stat) -> Stat {
        self.loans.as_ref().map_or_else(|| stat.into(), |loans| loans.correct(stat.into()))
    }

    pub fn read_link(&self, name: &[u8]) -> io::Result<BString> {
        Ok(rustix::fs::readlinkat(self, name, Vec::new())?.into_bytes().into())
    }

    /// Whether, as a layer of an overlay, this folder hides those under it.
    pub fn is_opaque(&self) -> io::Result<bool> {
        let mut value = [0; 1];
        match rustix::fs::fgetxattr(self, "user.overlay.opaque", &mut value) {
            Ok(_) => Ok(value == *b"y"),
            Err(os::NO_ATTRIBUTE | Errno::NOTSUP) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }

    pub fn create_file(&self, name: &[u8], mode: u32) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(self, name, flags, as_mode(mode))?.into())
    }

    /// Makes a folder that only its owner may use, and enters it.
    pub fn create_dir(&self, name: &[u8]) -> io::Result<Self> {
        rustix::fs::mkdirat(self, name, Mode::RWXU)?;
        self.enter(name)
    }

    pub fn create_symlink(
        &self,
        name: &[u8],
        target: &[u8],
        mtime: Option<Time>,
    ) -> io::Result<()> {
        rustix::fs::symlinkat(target, self, name)?;
        if let Some(mtime) = mtime {
            rustix::fs::utimensat(self, name, &mtime.as_mtime(), AtFlags::SYMLINK_NOFOLLOW)?;
        }
        Ok(())
    }

    pub fn remove_file(&self, name: &[u8]) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(self, name, AtFlags::empty())?)
    }

    pub fn remove_dir(&self, name: &[u8]) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(self, name, AtFlags::REMOVEDIR)?)
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        if let Some(loans) = &self.loans {
            loans.forget(&self.own_stat()?);
        }
        Ok(rustix::fs::fchmod(self, as_mode(mode))?)
    }

    pub fn set_mtime(&self, mtime: Time) -> io::Result<()> {
        Ok(rustix::fs::futimens(self, &mtime.as_mtime())?)
    }

    pub fn sync(&self) -> io::Result<()> {
        File::from(self.fd.0.try_clone()?).sync_all()
    }
}

impl From<OwnedFd> for Dir {
    fn from(fd: OwnedFd) -> Self {
        Self { fd: Arc::new((fd, Spelling::default())), loans: None }
    }
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.0.as_fd()
    }
}
