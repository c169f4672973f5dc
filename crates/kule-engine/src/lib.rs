//! Tasks, the store, review, commit, sync and steps. The engine returns values; front ends print.
//!
//! Locks are taken in one order: the home's (shared, against `gc`), a task's, a workspace's.

mod agents;
mod commit;
mod context;
mod copy;
mod daemon;
mod doctor;
mod error;
mod front;
mod gc;
mod history;
mod home;
mod home_layer;
mod masking;
mod npmrcs;
mod policy;
mod questions;
mod registries;
mod restore;
mod review;
mod rules;
mod run;
mod scratch;
mod secrets;
mod settings;
mod steps;
mod store;
mod sync;
mod task;
mod timeline;
mod tools;
mod transcript;
mod trees;
mod user;
mod verify;
mod wording;
mod workspace;

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

pub use kule_agent::{Download, Listed, Profile, Server};
pub use kule_keeper::{Notice, Outcome, Port, Question, Record as Connection, checks};
pub use kule_policy::{Judgement, Rule, Verdict};
pub use kule_sandbox::{Exceeded, Exit, Order, Stream, host};
pub use kule_tools::Kind as ToolKind;
pub use kule_tree::{
    Beside, Difference, Hunk, Ignored, Kind, LeftOut, Line, Node, Progress, Side, Text, TreePath,
    Why, Work, escape,
};

pub use crate::agents::{
    Agent, Browser, Extension, Face, Known, Origin, Readiness, Registry, Rows, Wishes,
    command_line, server_rows,
};
pub use crate::commit::{Clashing, Commit, Outlook, Receipt};
pub use crate::context::{Exported, RULE_FILES, RuleFile};
pub use crate::copy::{Area, best_matches};
pub use crate::daemon::{DaemonAddress, Seat, Watching};
pub use crate::doctor::{Checkup, Finding, Health};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::front::Front;
pub use crate::gc::DiskUse;
pub use crate::history::{Action, Entry};
pub use crate::home_layer::no_change_at;
pub use crate::masking::SecretFile;
pub use crate::policy::{Explanation, Inquiry};
pub use crate::questions::{Lasting, Waiting, parse_port};
pub use crate::registries::KnownRegistry;
pub use crate::restore::Restored;
pub use crate::review::{Choice, Chosen, Effect, GitEffect, Pick, Review, Subject};
pub use crate::rules::{Allowance, Remembered, Scope};
pub use crate::run::{
    Hatch, InForce, KeptAway, Launch, MAX_PATIENCE, News, Openings, Ran, Remedy, Running, Tail,
    Tally,
};
pub use crate::scratch::Scratch;
pub use crate::secrets::{MAX_SECRET, SecretInfo};
pub use crate::settings::{CheckKind, Limits};
pub use crate::steps::Step;
pub use crate::sync::{Prefer, Synced};
pub use crate::task::{Allow, Created, Detached, Farewell, Pending, Removed, Task};
pub use crate::timeline::Happening;
pub use crate::tools::Tool;
pub use crate::transcript::{Thread, Transcript, TurnState};
pub use crate::verify::{CheckState, Checked, Content, Errand, FOLLOW_UPS, Verification, Which};
pub use crate::wording::{count, few, path_text, quoted, shown, size};
pub use crate::workspace::Place;

use crate::home::Home;
use crate::store::Store;
use crate::user::User;

pub struct Engine {
    home: Home,
    store: Store,
    user: User,
    front: Box<dyn Front>,
}

impl Engine {
    /// Opens Kule's home, and settles any commit that was cut short. A missing home is made by the first write.
    pub fn open(home: Option<PathBuf>, front: Box<dyn Front>) -> Result<Self> {
        let engine = Self::open_as_it_is(home, front)?;
        engine.recover()?;
        Ok(engine)
    }

    fn open_as_it_is(home: Option<PathBuf>, front: Box<dyn Front>) -> Result<Self> {
        let user = User::current();
        let home = Home::locate(home, &user)?;
        let store =
            if home.exists()? { Store::open(&home.database())? } else { Store::in_memory()? };
        Ok(Self { home, store, user, front })
    }

    /// A way for another thread to have an engine on the same home. It has nobody to tell or ask.
    pub fn opener(&self) -> impl Fn() -> Result<Self> + Clone + Send + Sync + use<> {
        let root = self.home.root.clone();
        move || {
            let home = Home::at(root.clone());
            Ok(Self {
                store: Store::open(&home.database())?,
                home,
                user: User::current(),
                front: front::unasked(|_| {}),
            })
        }
    }

    /// The same engine, with nobody to ask, and with `hear` for its notices.
    pub fn telling(self, hear: impl Fn(&str) + Send + 'static) -> Self {
        Self { front: front::unasked(hear), ..self }
    }

    /// Differs after each start of the machine, and in each copy of the home. Either can lose a task's writes.
    fn epoch(&self) -> String {
        let home = self.home.root.metadata().ok().map(|home| (home.ino(), home.created().ok()));
        format!("{} {home:?}", self.user.boot)
    }

    /// Makes the home if it is missing.
    pub fn settle(&mut self) -> Result<()> {
        if !self.store.is_on_disk() {
            self.home.create()?;
            self.store = Store::open(&self.home.database())?;
        }
        Ok(())
    }
}

/// If Kule started this process as one of its own helpers, does that job. A program that uses the
/// engine calls this first, before it starts a thread.
pub fn serve_if_helper() -> Option<Result<()>> {
    match std::env::args_os().nth(1)?.to_str()? {
        kule_keeper::SERVE => Some(kule_keeper::serve().map_err(Into::into)),
        doctor::PROBE => Some(doctor::probe()),
        gc::SWEEP => Some(gc::serve()),
        _ => None,
    }
}

fn now() -> i64 {
    kule_tree::Time::now().secs
}
