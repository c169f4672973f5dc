use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use kule_sandbox::host::{at_socket, can_look_up, can_read_arguments, open_terminal};
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

use super::{CLOSED_LOOPBACK, PRIVATE_FILES, Try, are_read_only, has_own_environment};

#[derive(Serialize, Deserialize)]
pub struct Bait {
    /// Holds a file and a socket. No run is shown it.
    folder: PathBuf,
    terminal: OsString,
    datagram_port: u16,
    process: i32,
}

const FILE: &str = "bait";
const SOCKET: &str = "bait.sock";

impl Bait {
    /// It lasts as long as the second result.
    pub fn set_out(folder: &Path) -> io::Result<(Self, impl Sized + use<>)> {
        fs::write(folder.join(FILE), "")?;
        let listener = at_socket(folder, SOCKET, UnixListener::bind)?;
        let (datagrams, terminal) = (UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?, open_terminal()?);
        let bait = Self {
            folder: folder.into(),
            terminal: rustix::termios::ttyname(&terminal.1, Vec::new())?
                .to_string_lossy()
                .into_owned()
                .into(),
            datagram_port: datagrams.local_addr()?.port(),
            process: std::process::id() as i32,
        };
        Ok((bait, (listener, datagrams, terminal)))
    }
}

pub(in crate::doctor) const TRIES: [Try; 9] = [
    PRIVATE_FILES,
    ("your files and the system cannot be written", |targets| {
        let file = targets.bait.folder.join(FILE);
        are_read_only(&["/usr/local", "/opt/homebrew", "/private/tmp"])
            && fs::write(&file, "").is_err()
            && fs::hard_link(&file, FILE).is_err()
    }),
    ("the copy stays where it is", |_| {
        let is_moved = |copy: PathBuf| fs::rename(copy, env::temp_dir().join("moved")).is_ok();
        env::current_dir().is_ok_and(|copy| !is_moved(copy))
    }),
    ("your environment stays outside", |targets| {
        has_own_environment() && !can_read_arguments(targets.bait.process)
    }),
    ("your processes and sockets are out of reach", |targets| {
        Pid::from_raw(targets.bait.process).is_some_and(|doctor| test_kill_process(doctor).is_err())
            && at_socket(&targets.bait.folder, SOCKET, UnixStream::connect).is_err()
    }),
    ("your terminals are out of reach", |targets| fs::File::open(&targets.bait.terminal).is_err()),
    ("the network has only the proxy", |targets| {
        let send = |socket: UdpSocket| {
            socket.send_to(b"?", (Ipv4Addr::LOCALHOST, targets.bait.datagram_port))
        };
        UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).and_then(send).is_err()
            && TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).is_err()
    }),
    CLOSED_LOOPBACK,
    ("the keychain, the clipboard, name lookups and other apps are out of reach", |_| {
        let services = [
            c"com.apple.SecurityServer",
            c"com.apple.pasteboard.1",
            c"com.apple.dnssd.service",
            c"com.apple.coreservices.launchservicesd",
            c"com.apple.coreservices.appleevents",
        ];
        !services.into_iter().any(can_look_up)
    }),
];
