//! The agents: which can start, what each opens, and adding one.

use std::path::Path;

use kule_conversation::{Trial, try_agent};
use kule_engine::{Engine, Known, Listed, Origin, Readiness, Result, Wishes, escape};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Approval, Named, Nothing, changed_since_shown};
use crate::Daemon;

#[derive(Serialize, TS)]
pub struct AgentRow {
    name: String,
    /// `built in`, `yours`, or an extension's name.
    origin: String,
    is_yours: bool,
    readiness: Readiness,
    /// What it opens, as labels and values.
    rows: Vec<(&'static str, String)>,
    warnings: Vec<String>,
    /// Whose account it uses, and where the code goes.
    notice: Option<String>,
    /// `None` if no approval could let it run.
    digest: Option<String>,
    is_approved: bool,
    can_sign_in: bool,
}

#[derive(Serialize, TS)]
pub struct RegistryRow {
    id: String,
    version: String,
    description: String,
    /// What the user must do by hand, if anything.
    steps: Vec<String>,
    can_run: bool,
}

/// What a trial suggests, or what the user takes of that.
#[derive(Serialize, Deserialize, TS)]
pub struct Grants {
    state: Vec<String>,
    hosts: Vec<String>,
    protected: Vec<String>,
}

#[derive(Serialize, TS)]
pub struct Tried {
    has_answered: bool,
    /// Its answer, or why there was none.
    text: String,
    grants: Grants,
}

#[derive(Deserialize, TS)]
pub struct Grant {
    name: String,
    grants: Grants,
}

/// No project is meant, so none is kept out of the search for programs.
const NOWHERE: &str = "/";

pub fn list(_: &Daemon, engine: &mut Engine, _: Nothing) -> Result<Vec<AgentRow>> {
    let all = engine.agents()?;
    let readiness = engine.readiness(&all, Path::new(NOWHERE))?;
    Ok(all.iter().zip(readiness).map(|(known, readiness)| row(known, readiness)).collect())
}

pub fn row(known: &Known, readiness: Readiness) -> AgentRow {
    let profile = known.profile.as_ref();
    AgentRow {
        name: known.name.clone(),
        origin: known.origin.to_string(),
        is_yours: known.origin == Origin::Yours,
        readiness,
        rows: known.rows(),
        warnings: profile.iter().flat_map(|profile| profile.warnings()).map(escape).collect(),
        notice: profile.and_then(|profile| Some(profile.vendor()?.notice.clone())),
        digest: known.digest().ok(),
        is_approved: known.is_approved,
        can_sign_in: known.held().is_none()
            && profile
                .is_some_and(|profile| !profile.login.is_empty() || !profile.state.is_empty()),
    }
}

pub fn registry(_: &Daemon, engine: &mut Engine, _: Nothing) -> Result<Vec<RegistryRow>> {
    let row = |listed: Listed| RegistryRow {
        steps: listed.download.iter().flat_map(|download| download.steps()).map(escape).collect(),
        can_run: listed.command.is_some(),
        id: listed.id,
        version: escape(listed.version),
        description: escape(listed.description),
    };
    Ok(engine.acp_registry()?.agents.into_iter().map(row).collect())
}

pub fn add(_: &Daemon, engine: &mut Engine, Named { name }: Named) -> Result<()> {
    let registry = engine.acp_registry()?;
    engine.add_agent(registry.find(&name)?)
}

pub fn trial(_: &Daemon, engine: &mut Engine, Named { name }: Named) -> Result<Tried> {
    let agent = engine.agent_on_trial(&engine.own_agent(&name)?, Path::new(NOWHERE))?;
    let Trial { answer, wishes: Wishes { state, hosts, protected, .. } } =
        try_agent(engine, &agent)?;
    Ok(Tried {
        has_answered: answer.is_ok(),
        text: escape(answer.unwrap_or_else(|error| error.message).trim()),
        grants: Grants { state, hosts, protected },
    })
}

pub fn grant(
    _: &Daemon,
    engine: &mut Engine,
    Grant { name, grants: Grants { state, hosts, protected } }: Grant,
) -> Result<()> {
    engine.grant_wishes(&name, &Wishes { state, hosts, protected, ..Wishes::default() })
}

pub fn approve(_: &Daemon, engine: &mut Engine, Approval { name, digest }: Approval) -> Result<()> {
    let known = engine.own_agent(&name)?;
    if known.digest()? == digest {
        engine.approve_agent(&known)
    } else {
        Err(changed_since_shown("the profile"))
    }
}

pub fn revoke(_: &Daemon, engine: &mut Engine, Named { name }: Named) -> Result<()> {
    engine.revoke_agent(&name)
}

pub fn remove(_: &Daemon, engine: &mut Engine, Named { name }: Named) -> Result<()> {
    engine.remove_agent(&name)
}
