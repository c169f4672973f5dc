//! Mounting a task's copy, and its layers over the user's toolchains.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::fs::{AtFlags, Mode};
use rustix::mount::MountFlags;

use crate::places::open_folder;
use crate::{AbsPath, Layers, Site, Source, Tree};

/// The store of each layer that was asked for, and whether it could be mounted.
#[derive(Default)]
pub(super) struct Layered(BTreeMap<AbsPath, bool>);

impl Layered {
    /// Turns a layered source into a plain one, mounting its overlay if no run has yet.
    pub fn settle(&mut self, source: &mut Source, site: &Site) {
        let Source::Layered { real, store, is_writable, otherwise } = source else { return };
        let [view, upper, work] = ["mount", "files", "work"].map(|name| store.join(name));
        let lay = || {
            [&view, &upper, &work].into_iter().try_for_each(std::fs::create_dir_all)?;
            let rename_journal = store.join("renaming");
            let layers = Layers { lower: vec![real.clone()], upper, work, rename_journal };
            mount(&Tree { view: view.clone(), overlay: Some(layers) })
        };
        let has_overlays = site.trees.iter().any(|tree| tree.overlay.is_some());
        *source =
            match *self.0.entry(store.clone()).or_insert_with(|| has_overlays && lay().is_ok()) {
                true if *is_writable => Source::Writable(view),
                true => Source::ReadOnly(view),
                false => {
                    if let Source::Writable(own) = &**otherwise {
                        let _ = std::fs::create_dir_all(own);
                    }
                    (**otherwise).clone()
                }
            };
    }
}

/// Mounts the overlay if the tree has one, and opens its top folder.
pub(super) fn mount(tree: &Tree) -> io::Result<OwnedFd> {
    let Some(overlay) = &tree.overlay else { return open_folder(&tree.view) };
    // The last volatile mount left a marker that makes the next one fail.
    match std::fs::remove_dir_all(overlay.work.join("work/incompat")) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    // Descriptors stand in for paths, which may be long or hold a comma, and which every run could read.
    let name = |fd: &OwnedFd| format!("/proc/self/fd/{}", fd.as_raw_fd());
    let lower =
        overlay.lower.iter().map(|layer| open_folder(layer)).collect::<io::Result<Vec<_>>>()?;
    let (upper, work) = (open_folder(&overlay.upper)?, open_folder(&overlay.work)?);
    // Without `volatile`, each copy-up is synced, and unmounting syncs the whole disk.
    let options = format!(
        "userxattr,volatile,index=off,lowerdir={},upperdir={},workdir={}",
        lower.iter().map(name).collect::<Vec<_>>().join(":"),
        name(&upper),
        name(&work),
    );
    let options = CString::new(options)?;
    rustix::mount::mount(
        "kule",
        &*tree.view,
        "overlay",
        MountFlags::NOSUID | MountFlags::NODEV,
        &*options,
    )?;
    // The kernel leaves these with mode 0, which would stop `rm -rf` and backups of Kule's home.
    for path in ["work", "work/incompat", "work/incompat/volatile", "work/incompat/volatile/dirty"]
    {
        let _ = rustix::fs::chmodat(&work, path, Mode::RWXU, AtFlags::empty());
    }
    open_folder(&tree.view)
}
