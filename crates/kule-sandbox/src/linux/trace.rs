//! Noting the paths that a command asks for and does not get. Like the look at renames, this decides nothing.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use libc::c_long;
use rustix::fs::{Access, Mode, OFlags};
use rustix::io::Errno;

use super::sys;
use crate::{AbsPath, Plan, Source, Wanted};

pub(super) struct Trace {
    hidden: Vec<AbsPath>,
    wanted: BTreeSet<Wanted>,
}

/// Where a call has its path.
#[derive(Clone, Copy)]
enum Shape {
    /// The first argument.
    Path,
    /// The second, after a folder's descriptor.
    At,
    /// In the socket address that the second points to.
    Socket,
}

#[derive(Clone, Copy)]
enum Use {
    Look,
    /// With its flags after the path.
    Open,
    Run,
    Make,
}

const CALLS: &[(c_long, Shape, Use)] = &[
    (libc::SYS_openat, Shape::At, Use::Open),
    (libc::SYS_openat2, Shape::At, Use::Look),
    (libc::SYS_newfstatat, Shape::At, Use::Look),
    (libc::SYS_statx, Shape::At, Use::Look),
    (libc::SYS_faccessat, Shape::At, Use::Look),
    (libc::SYS_faccessat2, Shape::At, Use::Look),
    (libc::SYS_readlinkat, Shape::At, Use::Look),
    (libc::SYS_mkdirat, Shape::At, Use::Make),
    (libc::SYS_chdir, Shape::Path, Use::Look),
    (libc::SYS_execve, Shape::Path, Use::Run),
    (libc::SYS_connect, Shape::Socket, Use::Look),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Shape::Path, Use::Open),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, Shape::Path, Use::Look),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lstat, Shape::Path, Use::Look),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, Shape::Path, Use::Look),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_readlink, Shape::Path, Use::Look),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, Shape::Path, Use::Make),
];

/// With paths of up to 512 bytes, they fit in one message.
const MAX_WANTED: usize = 100_000;
const MAX_LENGTH: usize = 512;

pub(super) fn traced_calls() -> impl Iterator<Item = c_long> {
    CALLS.iter().map(|(number, ..)| *number)
}

impl Trace {
    pub fn new(plan: &Plan) -> Self {
        let hidden = plan.mounts.iter().filter(|mount| mount.source == Source::Hidden);
        let mut trace = Self {
            hidden: hidden.map(|mount| mount.at.clone()).collect(),
            wanted: BTreeSet::new(),
        };
        // Until it has started, the command is a copy of init, whose memory nobody may read.
        let program = Path::new(plan.argv.first().map_or(OsStr::new(""), |program| program));
        let search = plan
            .env
            .iter()
            .find(|(name, _)| name == "PATH")
            .filter(|_| program.iter().count() == 1);
        let folders = std::env::split_paths(search.map_or(OsStr::new(""), |(_, folders)| folders));
        for path in folders.map(|folder| plan.cwd.to_path_buf().join(folder).join(program)) {
            trace.want_to_run(&path);
        }
        trace
    }

    pub fn finish(self) -> Vec<Wanted> {
        self.wanted.into_iter().collect()
    }

    pub fn look(&mut self, call: &libc::seccomp_notif) -> Option<()> {
        let (_, shape, usage) = CALLS.iter().find(|known| known.0 == c_long::from(call.data.nr))?;
        let (cwd, args) = (libc::AT_FDCWD as u64, call.data.args);
        let (dir, address, flags) = match shape {
            Shape::Path => (cwd, args[0], args[1]),
            Shape::At => (args[0], args[1], args[2]),
            Shape::Socket => {
                let mut family = [0; 2];
                sys::read_memory(call.pid, args[1], &mut family).ok()?;
                (i32::from(u16::from_ne_bytes(family)) == libc::AF_UNIX).then_some(())?;
                (cwd, args[1].checked_add(2)?, 0)
            }
        };
        let typed = sys::read_path(call.pid, address).filter(|path| path != Path::new(""))?;
        let start = || match dir as i32 {
            libc::AT_FDCWD => fs::read_link(format!("/proc/{}/cwd", call.pid)),
            fd => fs::read_link(format!("/proc/{}/fd/{fd}", call.pid)),
        };
        let path = if typed.is_absolute() { typed } else { start().ok()?.join(typed) };
        let writes = match usage {
            Use::Open => flags as i32 & libc::O_ACCMODE != libc::O_RDONLY,
            Use::Make => !path.exists(),
            Use::Look => false,
            Use::Run => return self.want_to_run(&path),
        };
        self.want(&path, writes)
    }

    fn want_to_run(&mut self, path: &Path) -> Option<()> {
        self.want(path, false);
        self.want(&interpreter_of(path)?, false)
    }

    fn want(&mut self, path: &Path, writes: bool) -> Option<()> {
        let (path, missing) = resolved(path).filter(|(path, _)| !path.starts_with("/proc"))?;
        let is_old_mount_point =
            || path.metadata().is_ok_and(|found| found.len() == 0 && found.mode() & 0o777 == 0);
        let is_kept_away = missing > 0
            || is_old_mount_point()
            || self.hidden.iter().any(|hidden| path.starts_with(hidden));
        let nearest = path.ancestors().nth(missing)?;
        let is_write = writes
            && missing <= 1
            && nearest.parent().is_some()
            && rustix::fs::access(nearest, Access::WRITE_OK) == Err(Errno::ROFS);
        // A new file in a folder of the task's own is no want, whatever lies there outside.
        let is_want = is_write || (is_kept_away && !(writes && missing == 1));
        if is_want && self.wanted.len() < MAX_WANTED && path.as_os_str().len() <= MAX_LENGTH {
            self.wanted.insert(Wanted { path: AbsPath::new(path)?, is_write });
        }
        Some(())
    }
}

/// The program on a script's first line, which the kernel opens with no call of the command's.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    script.is_file().then_some(())?;
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let mut start = [0; 256];
    let length = File::from(rustix::fs::open(script, flags, Mode::empty()).ok()?).read(&mut start);
    let line = start[..length.ok()?].strip_prefix(b"#!")?.trim_ascii_start();
    Some(OsStr::from_bytes(line.split(u8::is_ascii_whitespace).next()?).into())
}

/// Follows links as far as the view goes. Also returns how many of the last names are not in it.
fn resolved(path: &Path) -> Option<(PathBuf, usize)> {
    let backwards = |path: &Path| path.iter().rev().map(PathBuf::from).collect::<Vec<_>>();
    let (mut done, mut rest) = (PathBuf::new(), backwards(Some(path).filter(|p| p.has_root())?));
    let (mut missing, mut links) = (0usize, 0);
    while let Some(name) = rest.pop() {
        match name.components().next()? {
            Component::ParentDir => missing = missing.saturating_sub(done.pop().into()),
            Component::CurDir => {}
            _ if missing > 0 || done == Path::new("/proc") => {
                done.push(name);
                missing += 1;
            }
            _ => match fs::read_link(done.join(&name)) {
                Ok(_) if links == 40 => return None,
                Ok(target) => {
                    rest.extend(backwards(&target));
                    links += 1;
                }
                Err(error) => {
                    done.push(name);
                    missing += usize::from(error.kind() == ErrorKind::NotFound);
                }
            },
        }
    }
    Some((done, missing))
}
