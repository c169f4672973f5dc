//! The namespaces that a task's runs share.

use std::fs;

use rustix::mount::MountPropagationFlags;
use rustix::thread::UnshareFlags;

use super::sys;
use crate::error::During;
use crate::{Identity, Part, SetupError};

pub(super) const OF_TASK: UnshareFlags = UnshareFlags::NEWUSER
    .union(UnshareFlags::NEWNS)
    .union(UnshareFlags::NEWNET)
    .union(UnshareFlags::NEWIPC);

/// Makes the new namespaces usable. `outside` and `inside` were read before entering them.
pub(super) fn furnish(outside: Identity, inside: Identity) -> Result<(), SetupError> {
    let map = || {
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{} {} 1", inside.uid, outside.uid))?;
        fs::write("/proc/self/gid_map", format!("{} {} 1", inside.gid, outside.gid))
    };
    map().during(Part::Namespaces)?;
    // A disk that the host mounts later must not appear, writable, under a read-only folder.
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .during(Part::Namespaces)?;
    sys::raise_loopback().during(Part::Network)
}
