//! What this machine has, and the cure for a sandbox that does not come up on it.

use std::path::Path;
use std::{env, fs};

use kule_sandbox::HAS_NAMESPACES;

use super::{Finding, Health};
use crate::copy::Backend;
use crate::{Engine, Error, Known, Readiness, Result, count, path_text};

const APPARMOR_PROFILE: &str = include_str!("../../../../packaging/apparmor/kule");

impl Engine {
    pub(super) fn check_machine(&self, backend: Option<Backend>, workspace: &Path) -> Vec<Finding> {
        let copy = backend.map(|backend| match backend {
            Backend::Overlay => Finding::new(Health::Ok, "copies are overlays"),
            Backend::Clone if !HAS_NAMESPACES => Finding::new(Health::Ok, "copies are clones"),
            Backend::Clone => Finding::new(Health::Note, "copies are clones, so toolchains are read-only and package caches start cold")
                .with_fix(["for overlays, unset KULE_COPY, and keep Kule's home on a local ext4, XFS or Btrfs disk; KULE_HOME moves it"]),
        });
        let limits = self.config().map_or_else(Finding::of_error, |_| check_limits());
        let tools =
            self.check_tools(workspace).unwrap_or_else(|error| vec![Finding::of_error(error)]);
        let agents =
            self.check_agents(workspace).unwrap_or_else(|error| vec![Finding::of_error(error)]);
        copy.into_iter().chain([limits]).chain(tools).chain(agents).collect()
    }

    fn check_agents(&self, workspace: &Path) -> Result<Vec<Finding>> {
        let all = self.agents()?;
        let finding = |(Known { name, .. }, readiness): (&Known, Readiness)| match readiness {
            Readiness::Held { message } => {
                Finding::new(Health::Note, format!("agent {name} is held: {message}"))
            }
            Readiness::Missing { message, hint } => {
                Finding { health: Health::Note, ..Finding::of_error(Error::new(message, hint)) }
            }
            Readiness::Startable { is_installed: true, .. } => {
                Finding::new(Health::Ok, format!("agent {name} is installed"))
            }
            Readiness::Startable { .. } => Finding::new(
                Health::Ok,
                format!(
                    "agent {name} will be installed when `kule run` or `kule chat` first uses it"
                ),
            ),
        };
        Ok(all.iter().zip(self.readiness(&all, workspace)?).map(finding).collect())
    }

    fn check_tools(&self, workspace: &Path) -> Result<Vec<Finding>> {
        let (refused, shown): (Vec<_>, Vec<_>) =
            self.tools(workspace)?.into_iter().partition(|tool| tool.kind.is_none());
        let summary = format!(
            "tasks get {} of toolchains and caches; `kule tools` lists them",
            count(shown.len(), "folder")
        );
        let refused = refused.into_iter().map(|tool| {
            let why = tool.refused.unwrap_or_default();
            Finding::new(
                Health::Note,
                format!("{} ({}) is not shown: it {why}", tool.path, tool.source),
            )
        });
        Ok([Finding::new(Health::Ok, summary)].into_iter().chain(refused).collect())
    }
}

#[cfg(target_os = "macos")]
fn check_limits() -> Finding {
    Finding::new(Health::Ok, "Kule checks a run's limits several times a second")
}

#[cfg(target_os = "linux")]
fn check_limits() -> Finding {
    if crate::run::cgroup_for(crate::Limits { memory: Some(1 << 30), ..Default::default() })
        .is_some()
    {
        return Finding::new(Health::Ok, "limits on memory and processes are held by cgroup v2");
    }
    let has_ceiling =
        kule_sandbox::host::has_own_pid_max() || !rustix::process::geteuid().is_root();
    let what =
        "no cgroup v2 is delegated to you, so Kule checks a run's limits several times a second";
    let also = if has_ceiling { "" } else { ", and nothing else holds back a fork bomb" };
    Finding::new(Health::Note, format!("{what}{also}"))
        .with_fix(["for exact limits under systemd: systemd-run --user --scope kule exec --memory 8G -- COMMAND"])
}

/// An error of the sandbox's set-up, with the fix for each cause that this machine shows.
pub(super) fn with_cure(error: Error) -> Finding {
    let setting = |name: &str| {
        fs::read_to_string(Path::new("/proc/sys").join(name)).unwrap_or_default().trim().to_owned()
    };
    let mut fix = Vec::new();
    for (name, value) in
        [("user/max_user_namespaces", 15000), ("kernel/unprivileged_userns_clone", 1)]
    {
        if setting(name) == "0" {
            let line = format!("{}={value}", name.replace('/', "."));
            fix.push(format!(
                "echo {line} | sudo tee -a /etc/sysctl.d/60-kule.conf && sudo sysctl -w {line}"
            ));
        }
    }
    if setting("kernel/apparmor_restrict_unprivileged_userns") == "1" {
        let program = path_text(env::current_exe().unwrap_or_default())
            .replace('\\', r"\\")
            .replace('"', "\\\"");
        let profile = APPARMOR_PROFILE.replace("\"/usr/bin/kule\"", &format!("\"{program}\""));
        // The name may be a link to the package's own file, which `tee` would write through.
        fix.push("sudo install -m 644 /dev/stdin /etc/apparmor.d/kule <<'END'".into());
        fix.extend(profile.lines().filter(|line| !line.is_empty()).map(Into::into));
        fix.extend(["END", "sudo apparmor_parser --replace /etc/apparmor.d/kule"].map(Into::into));
    }
    let has_file =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|sign| Path::new(sign).exists());
    if env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
        fix.push("in the pod: hostUsers: false; in the container's securityContext: procMount: Unmasked, and seccompProfile and appArmorProfile of type Unconfined".into());
    } else if has_file || env::var_os("container").is_some() {
        fix.push("start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined".into());
        fix.push("with Podman, the last is --security-opt unmask=ALL".into());
    }
    if fix.is_empty() || !error.hint.contains("doctor") {
        fix.insert(0, error.hint.replace("; `kule doctor` gives the fix for this machine", ""));
    }
    Finding::new(Health::Fail, error.message).with_fix(fix)
}
