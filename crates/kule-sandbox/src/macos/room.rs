//! What a task's runs share, which here is only its folders.

use std::io;
use std::os::fd::OwnedFd;

use serde::Deserialize;

use crate::error::During;
use crate::holder::Inside;
use crate::places::open_folder;
use crate::sys::{Forked, SingleThreaded};
use crate::{AbsPath, Exceeded, Identity, Limits, Part, Plan, SetupError, Site};

pub(crate) struct Room {
    /// The top folder of each of the site's trees.
    pub views: Vec<OwnedFd>,
    pub as_root: bool,
}

/// No run needs anything of the holder.
#[derive(Deserialize)]
pub(crate) enum Need {}

/// macOS has none.
pub enum Cgroup {}

pub(crate) fn fork_init(single: SingleThreaded, _: &Plan) -> io::Result<Forked> {
    super::sys::fork(single)
}

impl Room {
    pub fn furnish(site: &Site, outside: Identity, _: Identity) -> Result<Self, SetupError> {
        if site.trees.iter().any(|tree| tree.overlay.is_some()) {
            return Err("it is an overlay, and macOS has none").during(Part::Copy);
        }
        let views = site.trees.iter().map(|tree| open_folder(&tree.view));
        Ok(Self {
            views: views.collect::<io::Result<_>>().during(Part::Copy)?,
            as_root: outside.uid == 0,
        })
    }

    pub fn settle(&mut self, _: &mut Plan, _: &Site) {}
}

impl Inside<'_> {
    pub fn help(self, need: Need, _: Vec<OwnedFd>) -> Self {
        match need {}
    }
}

impl Cgroup {
    pub fn create(_: &Limits) -> Option<Self> {
        None
    }

    pub fn path(&self) -> &AbsPath {
        match *self {}
    }

    pub fn exceeded(&self) -> Option<Exceeded> {
        match *self {}
    }
}
