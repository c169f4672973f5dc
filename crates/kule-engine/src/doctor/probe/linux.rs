use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;

use kule_tree::random_hex;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType};
use serde::{Deserialize, Serialize};

use super::{CLOSED_LOOPBACK, PRIVATE_FILES, Try, are_read_only, has_own_environment};

#[derive(Serialize, Deserialize)]
pub struct Bait {
    socket: String,
    processes: OsString,
}

impl Bait {
    /// It lasts as long as the second result.
    pub fn set_out(_: &Path) -> io::Result<(Self, impl Sized + use<>)> {
        let socket = format!("kule-{}", random_hex(8)?);
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&socket)?)?;
        Ok((Self { socket, processes: pid_namespace()? }, listener))
    }
}

pub(in crate::doctor) const TRIES: [Try; 9] = [
    PRIVATE_FILES,
    ("the system is read-only", |_| are_read_only(&["/", "/usr", "/etc"])),
    ("Landlock stands behind the view", |_| {
        fs::write("/dev/probe", "").is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    }),
    ("your environment stays outside", |_| {
        has_own_environment() && fs::read("/proc/1/environ").is_err()
    }),
    ("your processes and sockets are out of reach", |targets| {
        let connect = SocketAddr::from_abstract_name(&targets.bait.socket)
            .and_then(|name| UnixStream::connect_addr(&name));
        connect.is_err() && pid_namespace().is_ok_and(|own| own != targets.bait.processes)
    }),
    ("the network has only its own loopback", |_| {
        fs::read_to_string("/proc/net/route").is_ok_and(|routes| routes.lines().count() <= 1)
    }),
    CLOSED_LOOPBACK,
    ("commands have no privileges", |_| {
        let has_none =
            rustix::thread::capabilities(None).is_ok_and(|sets| sets.permitted.is_empty());
        has_none
            && !rustix::process::geteuid().is_root()
            && rustix::thread::no_new_privs() == Ok(true)
    }),
    ("seccomp filters system calls", |_| {
        rustix::net::socket(AddressFamily::PACKET, SocketType::DGRAM, None).err()
            == Some(Errno::AFNOSUPPORT)
    }),
];

fn pid_namespace() -> io::Result<OsString> {
    fs::read_link("/proc/self/ns/pid").map(Into::into)
}
