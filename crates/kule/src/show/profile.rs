//! A profile as the user would approve it.

use std::collections::BTreeMap;

use kule_engine::{Known, Profile, escape, quoted};

use super::style::YELLOW;

pub fn text(known: &Known) -> String {
    let mut text = format!("[[agent]]  {}\n", escape(&known.name));
    text.extend(known.profile.iter().map(openings));
    let warnings = known.profile.iter().flat_map(Profile::warnings);
    text.extend(warnings.map(|warning| note("warning", &warning)));
    text.extend(known.held().map(|why| note("held", &why)));
    text
}

pub fn note(kind: &str, text: &str) -> String {
    format!("\n{YELLOW}{kind}:{YELLOW:#} {}\n", escape(text))
}

fn openings(profile: &Profile) -> String {
    let hosts: Vec<String> = profile.hosts.iter().map(|host| format!("https://{host}")).collect();
    let own_home =
        profile.own_home.as_ref().map(|name| format!("a folder that Kule keeps, in {name}"));
    let methods = [&profile.key_method, &profile.login_method].into_iter().flatten().cloned();
    rows(&[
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

/// Those with no value are left out.
pub fn rows(rows: &[(&str, String)]) -> String {
    let rows = rows.iter().filter(|(_, value)| !value.is_empty());
    rows.map(|(label, value)| format!("{label:18}{}\n", escape(value))).collect()
}

pub fn command_line(command: &[String]) -> String {
    command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

pub fn variables(env: &BTreeMap<String, String>) -> String {
    env.iter()
        .map(|(name, value)| format!("{name}={}", quoted(value)))
        .collect::<Vec<_>>()
        .join(", ")
}
