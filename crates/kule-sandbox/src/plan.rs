//! All that a run may see and do.

use std::ffi::OsString;
use std::fmt;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The whole view: what is not listed does not exist. Of two mounts at one path, the later shows.
    pub mounts: Vec<Mount>,
    pub argv: Vec<OsString>,
    /// The whole environment.
    pub env: Vec<(OsString, OsString)>,
    pub cwd: AbsPath,
    pub stdio: [Stream; 3],
    /// Leave the task's loopback for an empty network.
    pub own_network: bool,
    /// Counts only where the loopback is the host's.
    pub ports: Ports,
    pub umask: u32,
    pub open_files: Option<u64>,
    /// Let the command make user namespaces, for a sandbox of its own.
    pub nested: bool,
    /// Report the paths that it asks for in vain. This slows each call that names one.
    pub explain: bool,
    pub limits: Limits,
    pub role: Role,
}

/// Where a run finds the files that Kule makes for it.
pub const OWN_FOLDER: &str = "/run/kule";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ports {
    pub connect: Vec<u16>,
    pub listen: Vec<u16>,
}

/// Past one of these, the run ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub time: Option<Duration>,
    pub memory: Option<u64>,
    /// Each thread counts as one.
    pub processes: u64,
    /// A [`Cgroup`](crate::Cgroup) for the command to start in.
    pub cgroup: Option<AbsPath>,
}

impl Limits {
    /// Far above any build or browser test, and far below what a machine can have.
    pub const PROCESSES: u64 = 4096;
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: None, memory: None, processes: Self::PROCESSES, cgroup: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// What it leaves running ends with it.
    Command,
    /// It is ready when it listens and has gone quiet.
    Service,
    /// It is ready when its command succeeds, and leaves it running.
    ServiceThatTells,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    pub at: AbsPath,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// One of the trees of the task's [`Site`].
    Copy(usize),
    Writable(AbsPath),
    ReadOnly(AbsPath),
    /// A real folder under an overlay that all the task's runs share, and that `store` keeps the
    /// writes to. Where no overlay can be mounted on it, `otherwise` shows.
    Layered {
        real: AbsPath,
        store: AbsPath,
        is_writable: bool,
        otherwise: Box<Source>,
    },
    /// An empty folder in memory that ends with the run.
    Fresh,
    /// An empty folder that stays so.
    Empty,
    /// Covers what a mount above it shows.
    Hidden,
    /// A read-only file with this content. A script can be run.
    File(#[serde(with = "serde_bytes")] Vec<u8>),
    Link(OsString),
    /// The harmless devices, and terminals of the run's own.
    Devices,
    /// The run's own processes.
    Processes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stream {
    /// The next descriptor sent with the plan.
    Passed,
    Null,
    /// The run's own terminal.
    Terminal,
}

/// The folders and files behind a task's copy. No run sees them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    pub trees: Vec<Tree>,
    /// A folder on which, or in which, each run builds its view.
    pub scaffold: AbsPath,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree {
    /// The folder that is the copy, or on which its overlay is mounted.
    pub view: AbsPath,
    pub overlay: Option<Layers>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layers {
    /// Topmost first.
    pub lower: Vec<AbsPath>,
    pub upper: AbsPath,
    pub work: AbsPath,
    /// Locked, and not empty, while a folder is being rebuilt for a rename.
    pub rename_journal: AbsPath,
}

/// Who a command appears to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Identity {
    pub uid: u32,
    pub gid: u32,
}

impl Identity {
    /// The user, except that root appears as an ordinary one: some agents refuse to work as root.
    pub fn inside() -> Self {
        let (Self { uid, gid }, ordinary) = (Self::outside(), |id| if id == 0 { 1000 } else { id });
        Self { uid: ordinary(uid), gid: ordinary(gid) }
    }

    pub(crate) fn outside() -> Self {
        Self { uid: rustix::process::geteuid().as_raw(), gid: rustix::process::getegid().as_raw() }
    }
}

/// An absolute path with no `..` in it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AbsPath(OsString);

impl AbsPath {
    pub fn new(path: impl AsRef<Path>) -> Option<Self> {
        let path = path.as_ref();
        let plain =
            path.is_absolute() && path.components().all(|part| part != Component::ParentDir);
        plain.then(|| Self(path.components().collect::<PathBuf>().into()))
    }

    /// Resolves every link in a path that exists.
    pub fn real(path: impl AsRef<Path>) -> std::io::Result<Self> {
        Ok(Self(std::fs::canonicalize(path)?.into()))
    }

    /// Resolves the links in as much of an absolute path as exists.
    pub fn resolved(path: &Path) -> std::io::Result<Self> {
        match (Self::real(path), path.parent(), path.file_name()) {
            (Err(error), Some(parent), Some(name))
                if error.kind() == std::io::ErrorKind::NotFound =>
            {
                Ok(Self::resolved(parent)?.join(name))
            }
            (found, ..) => found,
        }
    }

    pub fn literal(path: &'static str) -> Self {
        Self("/".into()).join(path.trim_start_matches('/'))
    }

    /// Appends the plain names in `rest`.
    pub fn join(&self, rest: impl AsRef<Path>) -> Self {
        let mut path = self.to_path_buf();
        path.extend(rest.as_ref().components().filter(|part| matches!(part, Component::Normal(_))));
        Self(path.into())
    }
}

impl Deref for AbsPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl AsRef<Path> for AbsPath {
    fn as_ref(&self) -> &Path {
        self
    }
}

impl fmt::Debug for AbsPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.display().fmt(out)
    }
}

impl Mount {
    pub fn new(at: &'static str, source: Source) -> Self {
        Self { at: AbsPath::literal(at), source }
    }

    /// Where a run finds it. Paths in a plan's command and variables are moved there by themselves.
    pub fn seen_at(&self) -> &AbsPath {
        match &self.source {
            Source::ReadOnly(real) | Source::Writable(real) if !crate::HAS_NAMESPACES => real,
            _ => &self.at,
        }
    }

    /// Shows a real path as it is.
    pub fn read_only(path: AbsPath) -> Self {
        Self { at: path.clone(), source: Source::ReadOnly(path) }
    }
}

/// Takes out each `..` without looking at the disk.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
