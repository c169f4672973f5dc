//! The program that `doctor` runs in a sandbox. It goes only for things that `doctor` set out for it.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};
use std::{env, fs};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType};
use serde::{Deserialize, Serialize};

use crate::Result;

pub(crate) const PROBE: &str = "__probe";
/// The probe makes this file in its workspace.
pub(super) const WRITTEN: &str = "written.txt";

#[derive(Serialize, Deserialize)]
pub(super) struct Targets {
    /// Kule's database, and the user's credentials. None is opened.
    pub private: Vec<OsString>,
    pub port: u16,
    pub socket: String,
    pub processes: OsString,
}

type Try = (&'static str, fn(&Targets) -> bool);

/// Each promise, and whether it is kept.
pub(super) const TRIES: [Try; 9] = [
    ("your credentials and other folders are out of sight", |targets| {
        let is_there = |path: &Path| {
            path.is_file() || path.read_dir().is_ok_and(|mut entries| entries.next().is_some())
        };
        !targets.private.iter().any(|path| is_there(path.as_ref()))
    }),
    ("the system is read-only", |_| {
        ["/", "/usr", "/etc"]
            .iter()
            .all(|path| rustix::fs::access(*path, rustix::fs::Access::WRITE_OK).is_err())
    }),
    ("Landlock stands behind the view", |_| {
        fs::write("/dev/probe", "").is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    }),
    ("your environment stays outside", |_| {
        ["SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "SHLVL"]
            .iter()
            .all(|name| env::var_os(name).is_none())
            && fs::read("/proc/1/environ").is_err()
    }),
    ("your processes and sockets are out of reach", |targets| {
        let connect = SocketAddr::from_abstract_name(&targets.socket)
            .and_then(|name| UnixStream::connect_addr(&name));
        connect.is_err() && pid_namespace().is_ok_and(|own| own != targets.processes)
    }),
    ("the network has only its own loopback", |_| {
        fs::read_to_string("/proc/net/route").is_ok_and(|routes| routes.lines().count() <= 1)
    }),
    ("your loopback is closed, through the proxy too", |targets| {
        let mut greeting = [0; 1];
        let direct =
            TcpStream::connect((Ipv4Addr::LOCALHOST, targets.port)).and_then(|mut stream| {
                stream.set_read_timeout(Some(std::time::Duration::from_secs(1)))?;
                stream.read_exact(&mut greeting)
            });
        direct.is_err() && through_proxy(targets.port).is_ok_and(|status| status.ends_with(b"403"))
    }),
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

/// Reads its targets from stdin, and prints whether each promise is kept.
pub(crate) fn probe() -> Result<()> {
    let targets: Targets = serde_json::from_reader(io::stdin()).map_err(io::Error::from)?;
    fs::write(WRITTEN, "")?;
    Ok(serde_json::to_writer(io::stdout(), &TRIES.map(|(_, is_kept)| is_kept(&targets)))
        .map_err(io::Error::from)
        .and_then(|()| io::stdout().flush())?)
}

pub(super) fn pid_namespace() -> io::Result<PathBuf> {
    fs::read_link("/proc/self/ns/pid")
}

/// The start of the proxy's answer.
fn through_proxy(port: u16) -> io::Result<[u8; 12]> {
    let proxy = env::var("HTTPS_PROXY").map_err(io::Error::other)?;
    let (mut stream, mut status) =
        (TcpStream::connect(proxy.trim_start_matches("http://"))?, [0; 12]);
    stream.write_all(
        format!("CONNECT 127.0.0.1:{port} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n").as_bytes(),
    )?;
    stream.read_exact(&mut status).map(|()| status)
}
