//! Finding, starting and ending a home's daemon.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use kule_engine::{DaemonAddress, Engine, Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rustix::process::{Pid, Signal, kill_process};

use crate::in_own_session;

const TICK: Duration = Duration::from_millis(3);

pub fn find_or_start(engine: &mut Engine) -> Result<DaemonAddress> {
    crate::page::check()?;
    if let Some(address) = engine.daemon()? {
        return Ok(address);
    }
    let mut command = in_own_session();
    command
        .arg("--home")
        .arg(engine.home_path())
        .arg("daemon")
        .current_dir("/")
        .env_remove("KULE_TASK");
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    loop {
        // It ends at once if another was quicker. Left to come late, it could undo a stop.
        let has_ended = child.try_wait()?.is_some();
        match engine.daemon()? {
            Some(address) if has_ended || address.process == child.id() => return Ok(address),
            None if has_ended => {
                return Err(Error::new(
                    "the daemon ended as it started",
                    "`kule daemon` shows why",
                ));
            }
            _ => std::thread::sleep(TICK),
        }
    }
}

/// Says whether there was one.
pub fn stop(engine: &mut Engine) -> Result<bool> {
    let Some(DaemonAddress { process, .. }) = engine.daemon()? else { return Ok(false) };
    Pid::from_raw(process as i32)
        .map(|process| kill_process(process, Signal::TERM))
        .transpose()
        .map_err(io::Error::from)?;
    while engine.daemon()?.is_some_and(|address| address.process == process) {
        std::thread::sleep(TICK);
    }
    Ok(true)
}

/// What follows `#` is not sent to any server.
pub fn url(address: &DaemonAddress, (key, value): (&str, &str), folder: Option<&Path>) -> String {
    let folder = folder.map(|folder| {
        format!(
            "folder={}&",
            percent_encode(folder.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)
        )
    });
    format!("http://127.0.0.1:{}/#{}{key}={value}", address.port, folder.unwrap_or_default())
}
