//! Letting a package manager ask for a well-known package, and noting the hosts that it wants.
//!
//! It is the user's own program with the user's own settings, in an empty folder, behind a proxy that only watches.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use kule_policy::{HostName, Judgement, Verdict};
use kule_proxy::{Judge, Proxy, Record, Upstream};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{Host, Installed};

#[derive(Debug, Default)]
pub struct Learned {
    pub hosts: BTreeSet<Host>,
    /// The download worked, so these are all of them.
    pub is_whole: bool,
}

const PATIENCE: Duration = Duration::from_secs(30);
/// The managers' own overrule a proxy in their settings, which would lead past the watcher. Yarn 2 reads no other.
#[rustfmt::skip]
const PROXY_VARIABLES: [&str; 11] = [
    "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy",
    "NPM_CONFIG_HTTPS_PROXY", "NPM_CONFIG_PROXY", "pnpm_config_https_proxy", "YARN_HTTPS_PROXY", "YARN_HTTP_PROXY", "PIP_PROXY", "CARGO_HTTP_PROXY",
];

#[derive(Default)]
struct Watcher(Mutex<BTreeSet<Host>>);

impl Installed {
    /// Managers read the settings of the folders above them, so no other user may write above `scratch`.
    pub fn learn(&self, scratch: &Path, home: &Path, upstream: Upstream) -> io::Result<Learned> {
        let folder = tempfile::tempdir_in(scratch)?;
        self.manager
            .files
            .iter()
            .try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
        if self.manager.name == "cargo" {
            lend_cargo_settings(&crate::settings::cargo_home(home), &folder.path().join("home"))?;
        }
        let (listener, watcher) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, Arc::new(Watcher::default()));
        let mut command = self.command(folder.path(), listener.local_addr()?.port());
        let proxy = Proxy::new(Vec::new(), upstream, watcher.clone()).map_err(io::Error::other)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (mut child, mut is_whole) = (command.spawn()?, false);
        runtime.block_on(proxy.serve(listener, async {
            let limit = Instant::now() + PATIENCE;
            while matches!(child.try_wait(), Ok(None)) && Instant::now() < limit {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            if matches!(child.try_wait(), Ok(None)) {
                let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            }
            is_whole = child.wait().is_ok_and(|status| status.success());
        }));
        runtime.shutdown_background();
        let hosts = watcher.0.lock().clone();
        Ok(Learned { hosts, is_whole })
    }

    fn command(&self, folder: &Path, port: u16) -> Command {
        let filled = |text: &str| {
            text.replace("{port}", &port.to_string()).replace("{}", &folder.to_string_lossy())
        };
        let mut command = Command::new(&self.program);
        command
            .args(self.manager.arguments.split(' ').map(filled))
            .envs(self.manager.env.iter().map(|(name, value)| (name, filled(value))));
        command.envs(PROXY_VARIABLES.map(|name| (name, filled("http://127.0.0.1:{port}"))));
        command.envs([("NO_PROXY", ""), ("no_proxy", "")]);
        // `npm run` passes its project's settings on in these.
        for (name, _) in env::vars_os().filter(|_| env::var_os("npm_lifecycle_event").is_some()) {
            if name.as_encoded_bytes().starts_with(b"npm_") {
                command.env_remove(name);
            }
        }
        command
            .current_dir(folder)
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }
}

/// Cargo downloads only what its home lacks, so it gets an empty one with the same settings.
fn lend_cargo_settings(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    let names = ["config.toml", "config", "credentials.toml", "credentials"]
        .into_iter()
        .filter(|name| from.join(name).exists());
    names
        .into_iter()
        .try_for_each(|name| std::os::unix::fs::symlink(from.join(name), to.join(name)))
}

impl Judge for Watcher {
    fn judge(&self, host: &HostName, port: u16) -> Judgement {
        self.0.lock().insert((host.clone(), port));
        Judgement { verdict: Verdict::Pass, rules: Vec::new() }
    }

    fn allows_private(&self, _: &HostName, _: u16) -> bool {
        true
    }

    fn record(&self, _: Record) {}
}
