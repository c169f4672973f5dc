//! What can be judged.

use crate::HostName;

/// A change to one path. A move is a deletion and a creation.
#[derive(Clone, Copy, Debug)]
pub struct FileEffect<'a> {
    /// Relative to the workspace and separated by `/`; any bytes.
    pub path: &'a [u8],
    pub change: Change,
    pub kind: FileKind,
    pub gains_exec: bool,
    pub setid: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Created,
    Modified,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Symlink,
    /// A device, FIFO or socket.
    Special,
}

/// A change to a repository, by its meaning.
#[derive(Clone, Copy, Debug)]
pub struct GitEffect<'a> {
    pub kind: GitKind,
    pub name: &'a [u8],
    /// A new branch or a fast-forward.
    pub forward: bool,
    /// All that it stages or commits equals what passes.
    pub contents_pass: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitKind {
    Hook,
    /// `alternates` and `commondir`.
    Redirect,
    Config,
    Branch,
    Tag,
    OtherRef,
    Head,
    Staged,
}

/// What holds for the task as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    pub allow_git: bool,
    pub allow_ci: bool,
    pub deleted_files: u64,
    pub has_git: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    pub host: HostName,
    pub port: u16,
    /// The host is one of the running agent's.
    pub agent_host: bool,
    /// The host and port are one of the user's package registries.
    pub registry: bool,
}
