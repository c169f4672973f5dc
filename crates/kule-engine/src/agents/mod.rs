//! The agents that Kule can run, and why one cannot.

mod editing;
mod extensions;
mod files;
pub(crate) mod keys;
mod packages;
mod programs;
mod readiness;
mod ready;
mod registry;
mod shown;
mod sign_in;
mod trial;

use kule_agent::{Profile, ProfileFile};
use kule_policy::HostName;
use kule_tools::Kit;
use kule_tree::Hash;
use serde::Serialize;

pub use self::extensions::Extension;
pub(crate) use self::files::OWN_HOME;
pub use self::readiness::Readiness;
pub use self::ready::{Agent, Face};
pub use self::registry::Registry;
pub use self::shown::{Rows, command_line, server_rows};
pub use self::sign_in::Browser;
pub use self::trial::Wishes;
use crate::history::{Action, Entry};
use crate::settings::read_text;
use crate::store::Durability;
use crate::{Engine, Error, Result, escape, shown};

/// Its text may come from a registry or an extension: escape it before showing it.
#[derive(Clone, Debug, Serialize)]
pub struct Known {
    pub name: String,
    pub origin: Origin,
    /// `None` if its text has a mistake.
    pub profile: Option<Profile>,
    pub is_approved: bool,
    /// Why it cannot run, even with approval.
    pub flaw: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    BuiltIn,
    Yours,
    Extension(String),
}

impl Engine {
    pub fn agents(&self) -> Result<Vec<Known>> {
        self.agents_with(&self.extensions()?)
    }

    /// Of several with one name, the first.
    pub fn agent(&self, name: &str) -> Result<Known> {
        if let Some(known) = built_in().find(|known| known.name == name) {
            return Ok(known);
        }
        let hint = match name {
            "claude" => "its name is claude-code",
            _ => "check the name with `kule agents`",
        };
        let missing = Error::new(format!("no agent {}", escape(name)), hint);
        find(self.agents()?, |known| known.name == name, missing)
    }

    pub fn profiles_path(&self) -> std::path::PathBuf {
        self.home.root.join("agents.toml").to_path_buf()
    }

    fn profile_file(&self) -> Result<ProfileFile> {
        Ok(ProfileFile::new(read_text(&self.profiles_path())?.unwrap_or_default()))
    }

    fn agents_with(&self, extensions: &[Extension]) -> Result<Vec<Known>> {
        let (mut all, home): (Vec<Known>, _) = (built_in().collect(), self.user.home_inside());
        for entry in self.profile_file()?.entries() {
            let flaw = entry
                .profile
                .as_ref()
                .err()
                .map(|mistake| format!("{}:{mistake}", shown(&self.profiles_path())));
            let (name, profile) = (
                entry.name.unwrap_or_else(|| "(no name)".into()),
                entry.profile.ok().map(|profile| profile.normalised(home)),
            );
            let is_approved = profile
                .as_ref()
                .map(digest)
                .transpose()?
                .is_some_and(|digest| self.is_approved("agent", &name, &digest));
            all.push(Known { name, origin: Origin::Yours, profile, is_approved, flaw });
        }
        for extension in extensions {
            all.extend(extension.manifest.agents.iter().map(|profile| Known {
                name: profile.name.clone(),
                origin: Origin::Extension(extension.name.clone()),
                profile: Some(profile.clone().normalised(home)),
                is_approved: extension.is_usable(),
                flaw: None,
            }));
        }
        // What is approved is judged first, so that no draft can hold it by claiming its state.
        let mut order: Vec<usize> =
            (0..all.len()).filter(|&at| all[at].origin != Origin::BuiltIn).collect();
        order.sort_by_key(|&at| !all[at].is_approved);
        let (kit, mut sound) = (self.kit(&[])?, Profile::all_built_in().to_vec());
        for at in order {
            let Some(profile) = all[at].profile.clone() else { continue };
            let is_rival = |(other, known): (usize, &Known)| {
                known.name == profile.name
                    && (other < at || (other > at && known.origin == all[at].origin))
            };
            all[at].flaw = match all.iter().enumerate().any(is_rival) {
                true => Some("another profile has the same name".into()),
                false => flaw(&profile, &kit, &sound),
            };
            sound.extend(all[at].flaw.is_none().then_some(profile));
        }
        Ok(all)
    }

    fn is_approved(&self, kind: &str, name: &str, digest: &str) -> bool {
        self.store
            .fact(&format!("approved {kind} {name}"))
            .is_ok_and(|approved| approved.as_deref() == Some(digest))
    }

    /// With no digest, takes an approval back.
    fn set_approval(&mut self, kind: &str, name: &str, digest: Option<&str>) -> Result<()> {
        self.settle()?;
        let action = if digest.is_some() { Action::Approve } else { Action::Revoke };
        let entry = Entry {
            detail: Some(format!("{kind} {name}")),
            digest: digest.map(Into::into),
            ..Entry::new(action, None)
        };
        self.with_history(entry, Durability::Durable, || {
            self.store.set_fact(&format!("approved {kind} {name}"), digest.unwrap_or_default())
        })
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::BuiltIn => out.write_str("built in"),
            Self::Yours => out.write_str("yours"),
            Self::Extension(name) => write!(out, "from extension {name}"),
        }
    }
}

impl Known {
    /// Names what its profile means, if an approval could let that run.
    pub fn digest(&self) -> Result<String> {
        digest(self.sound()?)
    }

    /// Why it cannot run now.
    pub fn held(&self) -> Option<String> {
        let (kind, name) = match &self.origin {
            Origin::Extension(extension) => ("ext", extension),
            _ => ("agents", &self.name),
        };
        self.flaw.clone().or_else(|| (!self.is_approved).then(|| unapproved(kind, name)))
    }

    /// Its profile, unless no approval could let that run.
    fn sound(&self) -> Result<&Profile> {
        self.profile.as_ref().filter(|_| self.flaw.is_none()).ok_or_else(|| self.refusal())
    }

    fn refusal(&self) -> Error {
        let hint = if self.flaw.is_some() {
            "correct its profile; `kule agents show claude-code` is an example"
        } else {
            "an agent runs only once you have approved what its profile opens"
        };
        Error::new(format!("{} is held: {}", self.name, self.held().unwrap_or_default()), hint)
    }
}

/// `command` is the one that deals with it.
fn unapproved(command: &str, name: &str) -> String {
    format!(
        "not approved as it stands; review it with `kule {command} show {name}`, then `kule {command} approve {name}`"
    )
}

/// The one that was meant may be among those with a mistake.
fn find(all: Vec<Known>, is_it: impl Fn(&Known) -> bool, missing: Error) -> Result<Known> {
    let mistakes = all.iter().filter(|known| known.profile.is_none());
    let mistakes = mistakes.filter_map(|known| known.flaw.clone()).collect::<Vec<_>>();
    all.into_iter().find(is_it).ok_or_else(|| missing.with_details(mistakes))
}

fn built_in() -> impl Iterator<Item = Known> {
    Profile::all_built_in().iter().map(|profile| Known {
        name: profile.name.clone(),
        origin: Origin::BuiltIn,
        profile: Some(profile.clone()),
        is_approved: true,
        flaw: None,
    })
}

fn digest(profile: &Profile) -> Result<String> {
    let mut meaning = serde_json::to_value(profile.meaning()).map_err(std::io::Error::from)?;
    // A key that a later Kule adds must not change the digest of a profile that does not use it.
    if let Some(keys) = meaning.as_object_mut() {
        keys.retain(|_, value| !value.is_null() && !["[]", "{}"].contains(&&*value.to_string()));
        keys.sort_keys();
    }
    Ok(Hash::of(meaning.to_string().as_bytes()).to_string())
}

/// `others` are the profiles whose state is theirs already.
fn flaw(profile: &Profile, kit: &Kit, others: &[Profile]) -> Option<String> {
    let is_no_host =
        |host: &&String| host.parse::<HostName>().map_or(true, |host| host.is_loopback());
    let host = profile.hosts.iter().chain(profile.keys.values().flatten()).find(is_no_host);
    let opening = |path: &String| {
        let what = forbidden(path, profile.login.contains(path), kit, others)?;
        Some(format!(
            "{} opens {what}",
            if path.starts_with('/') { path.clone() } else { format!("~/{path}") }
        ))
    };
    (profile.flaw())
        .or_else(|| host.map(|host| format!("`{host}` is not the name of a remote host")))
        .or_else(|| profile.paths().find_map(opening))
}

fn forbidden(path: &str, is_login: bool, kit: &Kit, others: &[Profile]) -> Option<String> {
    let owns =
        |other: &&Profile| other.state.iter().chain(&other.login).any(|own| kit.overlap(path, own));
    let owner = || others.iter().find(owns).map(|other| format!("the state of {}", other.name));
    kit.objection(path, is_login).map(Into::into).or_else(owner)
}
