//! The policy, remembered answers, secrets, the rules for agents, and the app's own choices.

use std::path::PathBuf;

use kule_engine::{Allowance, Engine, RULE_FILES, Result, Scope, SecretInfo, Verdict, escape};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::tasks::typed_folder;
use super::{Named, Nothing};
use crate::Daemon;

#[derive(Deserialize, TS)]
pub struct OfFolder {
    folder: String,
}

#[derive(Serialize, TS)]
pub struct PolicyView {
    rules: Vec<RuleRow>,
    /// Each with its id, what it says and where it holds.
    remembered: Vec<(i64, String, String)>,
}

#[derive(Serialize, TS)]
pub struct RuleRow {
    name: String,
    #[ts(type = "\"pass\" | \"ask\" | \"deny\"")]
    verdict: Verdict,
    reason: Option<String>,
    source: String,
    text: String,
}

#[derive(Deserialize, TS)]
pub struct Remember {
    folder: String,
    /// `HOST[:PORT]`, or with `is_path` a pattern.
    subject: String,
    is_path: bool,
    private: bool,
    everywhere: bool,
}

#[derive(Deserialize, TS)]
pub struct Forget {
    folder: String,
    id: i64,
}

/// A value goes in, and never comes back.
#[derive(Serialize, Deserialize, TS)]
pub struct SecretRow {
    name: String,
    hosts: Vec<String>,
    fetch_only: bool,
}

#[derive(Deserialize, TS)]
pub struct NewSecret {
    secret: SecretRow,
    value: String,
}

#[derive(Serialize, TS)]
pub struct RulesView {
    rules: String,
    /// Each reader, with its file.
    files: Vec<(&'static str, &'static str)>,
}

#[derive(Deserialize, TS)]
pub struct Export {
    folder: String,
    readers: Vec<String>,
}

#[derive(Default, Serialize, Deserialize, TS)]
#[serde(default)]
pub struct Preferences {
    /// `None` follows the system.
    is_dark: Option<bool>,
    is_split: bool,
    follows_up: Option<bool>,
    agent: Option<String>,
}

pub fn policy(
    _: &Daemon,
    engine: &mut Engine,
    OfFolder { folder }: OfFolder,
) -> Result<PolicyView> {
    let workspace = workspace(engine, &folder)?;
    let rules = engine.policy_rules(&workspace)?.into_iter().map(|rule| RuleRow {
        name: escape(rule.name),
        verdict: rule.verdict,
        reason: rule.reason.map(escape),
        source: escape(rule.source),
        text: rule.text,
    });
    let remembered = engine
        .remembered(&workspace)?
        .into_iter()
        .map(|rule| (rule.id, rule.allowance.to_string(), rule.scope()));
    Ok(PolicyView { rules: rules.collect(), remembered: remembered.collect() })
}

pub fn allow(_: &Daemon, engine: &mut Engine, given: Remember) -> Result<()> {
    let (workspace, subject) = (workspace(engine, &given.folder)?, given.subject.trim());
    let allowance = if given.is_path {
        Allowance::path(subject)
    } else {
        Allowance::host(subject, given.private)
    }?;
    engine
        .remember(
            if given.everywhere { Scope::Everywhere } else { Scope::Workspace(&workspace) },
            allowance,
        )
        .map(drop)
}

pub fn forget(_: &Daemon, engine: &mut Engine, Forget { folder, id }: Forget) -> Result<()> {
    engine.forget(&workspace(engine, &folder)?, id).map(drop)
}

pub fn secrets(_: &Daemon, engine: &mut Engine, _: Nothing) -> Result<Vec<SecretRow>> {
    let row = |info: SecretInfo| SecretRow {
        name: info.name,
        hosts: info.hosts.iter().map(ToString::to_string).collect(),
        fetch_only: info.fetch_only,
    };
    Ok(engine.secrets()?.into_iter().map(row).collect())
}

pub fn add_secret(
    _: &Daemon,
    engine: &mut Engine,
    NewSecret { secret, value }: NewSecret,
) -> Result<()> {
    engine
        .add_secret(SecretInfo::new(secret.name.trim(), &secret.hosts, secret.fetch_only)?, &value)
        .map(drop)
}

pub fn remove_secret(_: &Daemon, engine: &mut Engine, Named { name }: Named) -> Result<()> {
    engine.remove_secret(&name)
}

pub fn context(
    _: &Daemon,
    engine: &mut Engine,
    OfFolder { folder }: OfFolder,
) -> Result<RulesView> {
    let files = RULE_FILES.iter().map(|file| (file.reader, file.path)).collect();
    Ok(RulesView { rules: engine.rules_for_agents(&workspace(engine, &folder)?)?, files })
}

/// Returns each file, with what became of it.
pub fn export(
    _: &Daemon,
    engine: &mut Engine,
    Export { folder, readers }: Export,
) -> Result<Vec<(&'static str, &'static str)>> {
    Ok(engine
        .export_rules(&workspace(engine, &folder)?, &readers)?
        .iter()
        .map(|file| (file.path, file.change))
        .collect())
}

pub fn preferences(_: &Daemon, engine: &mut Engine, _: Nothing) -> Result<Preferences> {
    let stored: Preferences = engine
        .app_preferences()?
        .and_then(|json| serde_json::from_str(&json).ok())
        .unwrap_or_default();
    Ok(Preferences {
        follows_up: stored.follows_up.or(Some(engine.usual_follow_ups()? > 0)),
        ..stored
    })
}

pub fn set_preferences(_: &Daemon, engine: &mut Engine, preferences: Preferences) -> Result<()> {
    engine.set_app_preferences(&serde_json::to_string(&preferences).map_err(std::io::Error::from)?)
}

fn workspace(engine: &Engine, typed: &str) -> Result<PathBuf> {
    engine.workspace_here(&engine.place_in(&typed_folder(typed)?)?)
}
