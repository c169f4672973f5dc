//! What is at a path, as far as review cares, and how it changed.

use std::fmt;
use std::io::{self, Read};

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::{Kind, TreePath};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Node {
    File {
        mode: u32,
        size: u64,
        hash: Hash,
    },
    Folder {
        mode: u32,
    },
    Symlink {
        target: BString,
    },
    /// A device, FIFO or socket.
    Special {
        kind: Kind,
    },
}

/// One path that differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: TreePath,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

/// The BLAKE3 hash of some content.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Hash(pub [u8; 32]);

impl Node {
    pub fn kind(&self) -> Kind {
        match self {
            Self::File { .. } => Kind::File,
            Self::Folder { .. } => Kind::Folder,
            Self::Symlink { .. } => Kind::Symlink,
            Self::Special { kind } => *kind,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } | Self::Folder { mode } => Some(*mode),
            Self::Symlink { .. } | Self::Special { .. } => None,
        }
    }

    pub fn hash(&self) -> Option<Hash> {
        match self {
            Self::File { hash, .. } => Some(*hash),
            _ => None,
        }
    }
}

impl Change {
    /// Of the content on either side.
    pub fn hashes(&self) -> impl Iterator<Item = Hash> {
        self.before.iter().chain(&self.after).filter_map(Node::hash)
    }

    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), before: self.after.clone(), after: self.before.clone() }
    }
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// The hash of a value's stored form.
    pub fn of_value(value: &impl Serialize) -> io::Result<Self> {
        Ok(Self::of(&postcard::to_vec(value).map_err(io::Error::other)?))
    }

    /// Hashes what `reader` holds, and counts it.
    pub(crate) fn of_reader(reader: impl Read) -> io::Result<(Self, u64)> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(reader)?;
        Ok((Self(hasher.finalize().into()), hasher.count()))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{self:.8}")
    }
}
