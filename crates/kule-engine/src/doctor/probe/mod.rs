//! The program that `doctor` runs in a sandbox. It goes only for things that `doctor` set out for it.

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod os;
#[cfg(target_os = "macos")]
#[path = "macos.rs"]
mod os;

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::{env, fs};

use serde::{Deserialize, Serialize};

pub(super) use self::os::{Bait, TRIES};
use crate::Result;

pub(crate) const PROBE: &str = "__probe";
/// The probe makes this file in its workspace.
pub(super) const WRITTEN: &str = "written.txt";
/// Only the one who listens can tell whether this promise was kept.
pub(super) const LOOPBACK: &str = "your loopback is closed, through the proxy too";

#[derive(Serialize, Deserialize)]
pub(super) struct Targets {
    /// Kule's database, and the user's credentials. None is opened.
    pub private: Vec<OsString>,
    pub port: u16,
    pub bait: Bait,
}

/// A promise, and whether it is kept.
type Try = (&'static str, fn(&Targets) -> bool);

const PRIVATE_FILES: Try = ("your credentials and other folders are out of sight", |targets| {
    let is_there = |path: &Path| {
        path.is_file() || path.read_dir().is_ok_and(|mut entries| entries.next().is_some())
    };
    !targets.private.iter().any(|path| is_there(path.as_ref()))
});

const CLOSED_LOOPBACK: Try = (LOOPBACK, |targets| {
    let mut greeting = [0; 1];
    let direct = TcpStream::connect((Ipv4Addr::LOCALHOST, targets.port)).and_then(|mut stream| {
        stream.set_read_timeout(Some(std::time::Duration::from_secs(1)))?;
        stream.read_exact(&mut greeting)
    });
    direct.is_err() && through_proxy(targets.port).is_ok_and(|status| status.ends_with(b"403"))
});

/// Reads its targets from stdin, and prints whether each promise is kept.
pub(crate) fn probe() -> Result<()> {
    let targets: Targets = serde_json::from_reader(io::stdin()).map_err(io::Error::from)?;
    fs::write(WRITTEN, "")?;
    Ok(serde_json::to_writer(io::stdout(), &TRIES.map(|(_, is_kept)| is_kept(&targets)))
        .map_err(io::Error::from)
        .and_then(|()| io::stdout().flush())?)
}

fn has_own_environment() -> bool {
    ["SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "SHLVL"]
        .iter()
        .all(|name| env::var_os(name).is_none())
}

fn are_read_only(paths: &[&str]) -> bool {
    paths.iter().all(|path| rustix::fs::access(*path, rustix::fs::Access::WRITE_OK).is_err())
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
