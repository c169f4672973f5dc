//! The person and the machine that Kule runs for.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::Mode;
use rustix::process::umask;

pub(crate) struct User {
    /// With links resolved, if there is such a folder.
    pub home: Option<PathBuf>,
    /// Differs after each start of the machine.
    pub boot: String,
    pub umask: u32,
}

/// The call that reads the mask also sets it, so it is made once, before there are threads.
static UMASK: LazyLock<Mode> = LazyLock::new(|| {
    let mask = umask(Mode::WGRP | Mode::WOTH);
    umask(mask);
    mask
});

impl User {
    pub fn current() -> Self {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        Self {
            home: home.and_then(|home| home.canonicalize().ok()),
            boot: kule_sandbox::host::boot_id(),
            umask: UMASK.bits() as _,
        }
    }

    /// Where a task's own home appears.
    pub fn home_inside(&self) -> &Path {
        self.home.as_deref().filter(|home| home.parent().is_some()).unwrap_or("/home/kule".as_ref())
    }
}
