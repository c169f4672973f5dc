//! What a task's runs share: its namespaces, its copy, and the layers over the user's toolchains.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};

use super::overlay::{self, Layered};
use super::rebuild::Rebuilder;
use super::renames::Folder;
use super::{namespaces, sys};
use crate::error::During;
use crate::holder::Inside;
use crate::sys::{Forked, SingleThreaded, exit_after};
use crate::{Identity, Part, Plan, SetupError, Site};

pub(crate) struct Room {
    /// The top folder of each of the site's trees.
    pub views: Vec<OwnedFd>,
    pub as_root: bool,
    layered: Layered,
}

/// Asks the holder to make folders of the copy movable, and then to resume a held call. Comes with the listener.
#[derive(Serialize, Deserialize)]
pub(crate) struct Need {
    pub(super) call: u64,
    pub(super) folders: Vec<Folder>,
}

pub(crate) fn fork_holder(single: SingleThreaded) -> io::Result<Forked> {
    sys::fork(single, namespaces::OF_TASK)
}

pub(crate) fn fork_init(single: SingleThreaded, plan: &Plan) -> io::Result<Forked> {
    let network = if plan.own_network { UnshareFlags::NEWNET } else { UnshareFlags::empty() };
    sys::fork(single, UnshareFlags::NEWNS | UnshareFlags::NEWPID | network)
}

impl Room {
    /// `outside` and `inside` were read before the fork.
    pub fn furnish(site: &Site, outside: Identity, inside: Identity) -> Result<Self, SetupError> {
        namespaces::furnish(outside, inside)?;
        let views =
            site.trees.iter().map(overlay::mount).collect::<io::Result<_>>().during(Part::Copy)?;
        let room = Self { views, as_root: outside.uid == 0, layered: Layered::default() };
        for rebuilder in (0..site.trees.len()).filter_map(|tree| room.rebuilder(site, tree)) {
            rebuilder.finish_interrupted().during(Part::Copy)?;
        }
        Ok(room)
    }

    pub fn settle(&mut self, plan: &mut Plan, site: &Site) {
        plan.mounts.iter_mut().for_each(|mount| self.layered.settle(&mut mount.source, site));
    }

    fn rebuilder<'a>(&'a self, site: &'a Site, tree: usize) -> Option<Rebuilder<'a>> {
        Some(Rebuilder {
            overlay: site.trees.get(tree)?.overlay.as_ref()?,
            view: self.views.get(tree)?.as_fd(),
        })
    }
}

impl Inside<'_> {
    /// Readies folders for a held rename. That can take a while, and must outlast a run that is killed.
    pub fn help(self, Need { call, folders }: Need, listener: Vec<OwnedFd>) -> Self {
        let resume = || listener.iter().for_each(|listener| sys::resume_call(listener, call));
        let folders = folders
            .iter()
            .filter_map(|(tree, folder)| Some((self.room.rebuilder(self.site, *tree)?, folder)));
        let folders: Vec<_> =
            folders.filter(|(rebuilder, folder)| rebuilder.is_stuck(folder.as_ref())).collect();
        match (!folders.is_empty()).then(|| sys::fork(self.single, UnshareFlags::empty())) {
            Some(Ok(Forked::Parent)) => {}
            Some(Ok(Forked::Child)) => {
                drop((self.keeper, self.runs));
                exit_after(|| {
                    // After a failure the rename fails as it would have, and `mv` falls back to copying.
                    let _ = folders
                        .iter()
                        .try_for_each(|(rebuilder, folder)| rebuilder.rebuild(folder.as_ref()));
                    resume();
                });
            }
            _ => resume(),
        }
        self
    }
}
