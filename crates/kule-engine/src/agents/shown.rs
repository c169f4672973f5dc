//! A profile or a server as the user would approve it, in rows that are safe to print.

use std::collections::BTreeMap;

use kule_agent::Server;

use super::{Extension, Known};
use crate::{count, escape, quoted};

pub type Rows = Vec<(&'static str, String)>;

impl Known {
    pub fn rows(&self) -> Rows {
        let Some(profile) = &self.profile else { return Rows::new() };
        let hosts: Vec<String> =
            profile.hosts.iter().map(|host| format!("https://{host}")).collect();
        let own_home =
            profile.own_home.as_ref().map(|name| format!("a folder that Kule keeps, in {name}"));
        let methods = [&profile.key_method, &profile.login_method].into_iter().flatten().cloned();
        rows([
            ("runs", command_line(&profile.command)),
            ("writes in ~/", profile.state.join(", ")),
            ("its login", profile.login.join(", ")),
            ("read-only", profile.protected.join(", ")),
            ("reveals (macOS)", profile.reveal_on_macos.join(", ")),
            ("sees your env", profile.pass_env.join(", ")),
            ("sets env", variables(&profile.env)),
            ("also connects to", hosts.join(", ")),
            ("session mode", profile.mode.clone().unwrap_or_default()),
            ("its own home", own_home.unwrap_or_default()),
            ("signs in by", methods.collect::<Vec<_>>().join(", ")),
        ])
    }
}

impl Extension {
    pub fn rows(&self) -> Rows {
        rows([
            ("extension", self.name.clone()),
            ("version", self.manifest.version.clone().unwrap_or_default()),
            ("says of itself", self.manifest.description.clone().unwrap_or_default()),
            ("from", format!("{} ({})", self.source, count(self.files, "file"))),
        ])
    }

    pub fn warning(&self) -> Option<&'static str> {
        (!self.manifest.servers.is_empty())
            .then_some("Its servers run beside every agent, and reach what that agent reaches.")
    }
}

pub fn server_rows(server: &Server) -> Rows {
    rows([("runs", command_line(&server.command)), ("sets env", variables(&server.env))])
}

/// Those with no value are left out.
fn rows(all: impl IntoIterator<Item = (&'static str, String)>) -> Rows {
    all.into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(label, value)| (label, escape(value)))
        .collect()
}

pub fn command_line(command: &[String]) -> String {
    command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

fn variables(env: &BTreeMap<String, String>) -> String {
    env.iter()
        .map(|(name, value)| format!("{name}={}", quoted(value)))
        .collect::<Vec<_>>()
        .join(", ")
}
