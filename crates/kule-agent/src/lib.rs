//! Agent profiles and both sides of ACP.
//!
//! This crate starts no process. A [`Profile`] says what to start, the caller starts it in a
//! sandbox, and a [`Client`] talks to it over the pipes.

mod acp;
mod built_in;
mod error;
mod extension;
mod file;
mod installed;
mod package;
mod profile;
mod registry;
mod settings;
mod update;

pub use acp::{
    Asked, Client, Editor, FileDiff, FromEditor, ListedSession, MESSAGE_LIMIT, Opening, Part,
    Preference, Remote, Session, SignInMethod, Timeouts,
};
pub use built_in::{DEFAULT_AGENT, Terminal, Vendor};
pub use error::AgentError;
pub use extension::{MANIFEST, Manifest, Server};
pub use file::{Entry, Mistake, ProfileFile};
pub use installed::Installed;
pub use package::{Fetcher, Package};
pub use profile::{Profile, is_name};
pub use registry::{Download, Listed, REGISTRY_URL};
pub use settings::{Circumstances, KeyFile, Settings};
pub use update::{
    Cost, Permission, PermissionOption, PlanEntry, Setting, SettingOption, SlashCommand,
    StopReason, ToolStatus, Update,
};
