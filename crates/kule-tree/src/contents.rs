//! Reading the content that a change names, checked by its hash.

use std::fs::File;
use std::io::{self, ErrorKind, Read};

use crate::transfer::copy_hashing;
use crate::{At, Blobs, Hash, Node, TreePath, View};

/// Where the content that a change names is found: in the blobs, or still in the task's snapshot.
#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub blobs: &'a Blobs,
    pub snapshot: Option<&'a View>,
}

impl Contents<'_> {
    /// Reads content whole. The caller has checked its size.
    pub fn read(&self, path: &TreePath, hash: Hash) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path, hash)?.read_to_end(&mut bytes).at(path)?;
        if Hash::of(&bytes) == hash { Ok(bytes) } else { Err(damaged(path)) }
    }

    /// Makes sure that content is among the blobs, where it outlives the snapshot.
    pub fn keep(&self, path: &TreePath, node: &Node) -> io::Result<()> {
        match *node {
            Node::File { hash, size, .. } if !self.blobs.holds(hash, size) => {
                if self.blobs.put(self.open(path, hash)?)?.0 == hash {
                    Ok(())
                } else {
                    Err(damaged(path))
                }
            }
            _ => Ok(()),
        }
    }

    /// Writes content to `to`, and fails unless it was sound.
    pub(crate) fn copy_to(&self, path: &TreePath, hash: Hash, to: &File) -> io::Result<()> {
        let (found, _) = copy_hashing(self.open(path, hash)?, to).at(path)?;
        if found == hash { Ok(()) } else { Err(damaged(path)) }
    }

    /// Opens content without checking it.
    pub fn open(&self, path: &TreePath, hash: Hash) -> io::Result<File> {
        match (self.blobs.open(hash).at(path)?, self.snapshot) {
            (Some(blob), _) => Ok(blob),
            (None, Some(snapshot)) => {
                snapshot.descend(&path.parent())?.open(path.name())?.ok_or_else(|| damaged(path))
            }
            (None, None) => Err(damaged(path)),
        }
    }
}

pub(crate) fn damaged(path: &TreePath) -> io::Error {
    io::Error::new(
        ErrorKind::InvalidData,
        format!("the saved content of {path} is damaged or missing"),
    )
}
