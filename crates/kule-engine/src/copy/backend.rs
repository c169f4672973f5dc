//! Choosing how copies are made, by trying the fast way.

use std::fs;

use kule_keeper::{Keeper, KeeperError};
use kule_sandbox::{
    AbsPath, HAS_NAMESPACES, Mount, Part, Plan, Report, Role, Site, Source, Stream,
};
use kule_tree::{Dir, random_hex, remove_tree};
use serde::{Deserialize, Serialize};

use super::Places;
use crate::{Engine, Error, Result, escape};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Backend {
    /// An overlay on the shared snapshot.
    Overlay,
    /// A whole copy, by reflink where the disk has them.
    Clone,
}

/// Holds the epoch in which overlays last worked.
const OVERLAY_WORKS: &str = "overlay works";

impl Backend {
    /// The backend that the user insists on.
    pub fn forced() -> Result<Option<Self>> {
        match std::env::var_os("KULE_COPY").unwrap_or_default().as_encoded_bytes() {
            b"" | b"clone" if !HAS_NAMESPACES => Ok(Some(Self::Clone)),
            _ if !HAS_NAMESPACES => {
                Err(Error::new("on macOS, every copy is a clone", "unset KULE_COPY"))
            }
            b"" => Ok(None),
            b"overlay" => Ok(Some(Self::Overlay)),
            b"clone" => Ok(Some(Self::Clone)),
            other => Err(Error::new(
                format!("KULE_COPY is `{}`", escape(other)),
                "set it to `overlay` or `clone`, or unset it",
            )),
        }
    }
}

impl Engine {
    pub(crate) fn probe_backend(&self) -> Result<Backend> {
        if self.store.fact(OVERLAY_WORKS)?.as_ref() == Some(&self.epoch()) {
            return Ok(Backend::Overlay);
        }
        let name = format!("probe-{}", random_hex(4)?);
        let folder = self.home.task(&name);
        let outcome = try_overlay(&folder);
        let _ = Keeper::stop(&folder);
        remove_tree(&Dir::open(&self.home.task(""))?, name.as_bytes())?;
        match outcome {
            Ok(true) => {
                self.store.set_fact(OVERLAY_WORKS, &self.epoch()).map(|()| Backend::Overlay)
            }
            Ok(false) | Err(KeeperError { part: Some(Part::Copy | Part::Seccomp), .. }) => {
                Ok(Backend::Clone)
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Mounts an overlay, remakes a folder in it, and sets up a sandbox with a listener for renames.
fn try_overlay(folder: &AbsPath) -> std::result::Result<bool, KeeperError> {
    let (place, lower, scaffold) =
        (Places::of(folder, 0), folder.join("lower"), folder.join("scaffold"));
    for path in [place.files(), place.work(), place.mount(), lower.join("remade"), scaffold.clone()]
    {
        fs::create_dir_all(path)?;
    }
    let keeper = Keeper {
        folder: folder.to_path_buf(),
        site: Site { trees: vec![place.tree(Backend::Overlay, vec![lower])], scaffold },
    };
    let remake =
        |top: Dir| top.remove_dir(b"remade").and_then(|()| top.create_dir(b"remade")).is_ok();
    let is_remade = keeper.edit()?.trees.drain(..).map(Dir::from).all(remake);
    let plan = Plan {
        mounts: vec![Mount::new("/copy", Source::Copy(0))],
        argv: vec!["/nothing".into()],
        env: Vec::new(),
        cwd: AbsPath::literal("/"),
        stdio: [Stream::Passed; 3],
        own_network: false,
        ports: Default::default(),
        umask: 0,
        open_files: None,
        nested: false,
        explain: false,
        limits: Default::default(),
        role: Role::Command,
    };
    let streams =
        (0..3).map(|_| Ok(std::io::pipe()?.0.into())).collect::<std::io::Result<Vec<_>>>()?;
    if let Some((Report::Failed(error), _)) =
        keeper.wake()?.run(plan, None, Vec::new(), &streams)?.report()
    {
        return Err(error.into());
    }
    Ok(is_remade && place.open()?.enter(b"remade")?.is_opaque()?)
}
