//! Locks that end with their process.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use crate::At;

/// A lock on a file, which is made if need be.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    pub fn exclusive(path: &Path) -> io::Result<Self> {
        let file = open(path)?;
        file.lock().at(path.display())?;
        Ok(Self(file))
    }

    pub fn shared(path: &Path) -> io::Result<Self> {
        let file = open(path)?;
        file.lock_shared().at(path.display())?;
        Ok(Self(file))
    }

    /// Takes the exclusive lock only if nobody holds any.
    pub fn try_exclusive(path: &Path) -> io::Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(path.display()),
        }
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .at(path.display())
}
