//! What a view shows of a Linux system.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::{AbsPath, Identity, Mount, Source};

/// Programs, libraries and their settings; and what runtimes read to size their thread pools and heaps.
pub(crate) const SHOWN: [&str; 18] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/nix/store",
    // Debian keeps parts of its packages here, and the list of them.
    "/var/lib/dpkg",
    "/var/lib/gems",
    "/var/lib/ghc",
    "/var/lib/texmf",
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
    "/sys/fs/cgroup",
    "/sys/kernel/mm/transparent_hugepage",
];

/// Where a system keeps files that only some of its users may read.
pub(crate) const GUARDED: [&str; 2] = ["/etc", "/usr/local/etc"];

pub(crate) fn own_mounts(user: &str, home: &AbsPath) -> Vec<Mount> {
    let mut mounts = Vec::new();
    let Identity { uid, gid } = Identity::inside();
    let home = home.to_str().filter(|home| !home.contains([':', '\n'])).unwrap_or("/");
    mounts.extend(with_entry("/etc/passwd", user, uid, &format!("{gid}::{home}:/bin/sh")));
    mounts.extend(with_entry("/etc/group", user, gid, ""));
    mounts.extend([
        Mount::new("/proc", Source::Processes),
        Mount::new("/dev", Source::Devices),
        Mount::new("/dev/shm", Source::Fresh),
    ]);
    mounts
}

/// A read-only mount does not stop a connection to a socket in it.
pub(crate) fn sockets_to_hide() -> Vec<AbsPath> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let path = |line: &[u8]| {
        AbsPath::new(OsStr::from_bytes(
            &line[line.windows(2).position(|pair| pair == b" /")? + 1..],
        ))
    };
    table.split(|&byte| byte == b'\n').filter_map(path).collect()
}

/// The account table with an entry for `id`. Programs that look their user up fail without one,
/// and a directory service is out of reach.
fn with_entry(table: &'static str, name: &str, id: u32, rest: &str) -> Option<Mount> {
    let at = AbsPath::real(table).ok()?;
    let text = fs::read_to_string(&at).ok()?;
    let has_id = |line: &&str| line.split(':').nth(2) == Some(&id.to_string());
    // Java and ssh take the home from here, whatever `HOME` says.
    let is_right = |line: &str| has_id(&line) && line.split(':').nth(5) == rest.split(':').nth(2);
    if !rustix::process::geteuid().is_root() && text.lines().any(is_right) {
        return None;
    }
    let others: String =
        text.lines().filter(|line| !has_id(line)).flat_map(|line| [line, "\n"]).collect();
    Some(Mount { at, source: Source::File(format!("{name}:x:{id}:{rest}\n{others}").into_bytes()) })
}
