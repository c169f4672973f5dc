//! The proxies that Kule is compared with, each with logging and caching off.

use std::io::{Error, Result};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use super::{Lab, Started};
use crate::timer::installed;

const SQUID: &str = "\
http_port 127.0.0.1:{port}
http_access allow all
cache deny all
cache_mem 0
access_log none
cache_log /dev/null
pid_filename none
pinger_enable off
visible_hostname localhost
shutdown_lifetime 0 seconds
";
const TINYPROXY: &str = "\
Listen 127.0.0.1
Port {port}
Timeout 60
MaxClients 256
LogLevel Critical
";

pub struct Peer {
    pub port: u16,
    _process: Started,
}

impl Peer {
    pub fn squid(lab: &Lab) -> Result<Option<Self>> {
        // The service name keeps its shared memory apart from any other squid's.
        let service = format!("kulebench{}", std::process::id());
        Self::start(lab, "squid", &["-N", "-n", &service, "-f"], SQUID)
    }

    pub fn tinyproxy(lab: &Lab) -> Result<Option<Self>> {
        Self::start(lab, "tinyproxy", &["-d", "-c"], TINYPROXY)
    }

    /// `None` if it is not installed. The path of `config` follows `options`.
    fn start(lab: &Lab, name: &str, options: &[&str], config: &str) -> Result<Option<Self>> {
        let Some(program) = installed(name) else { return Ok(None) };
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let file = lab.0.scratch().join(format!("{name}.conf"));
        fs::write(&file, config.replace("{port}", &port.to_string()))?;
        let mut command = lab.command(&[&program.to_string_lossy()]);
        let process = Started(command.args(options).arg(file).stdout(Stdio::null()).spawn()?);
        for _ in 0..250 {
            if TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok() {
                return Ok(Some(Self { port, _process: process }));
            }
            thread::sleep(Duration::from_millis(20));
        }
        Err(Error::other(format!("{name} did not start listening")))
    }
}
