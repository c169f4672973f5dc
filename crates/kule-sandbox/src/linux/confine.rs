//! The layers behind the view: no capabilities, Landlock and seccomp.

use std::os::fd::OwnedFd;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreatedAttr, RulesetStatus,
};
use rustix::process::DumpableBehavior;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{filter, sys};
use crate::error::During;
use crate::{Mount, Part, Plan, SetupError, Source};

/// Before this version a rename between folders always fails, which breaks cargo.
const OLDEST: ABI = ABI::V2;
const NEWEST: ABI = ABI::V9;

/// Confines this process and all that it starts. With `hold_renames`, returns their listener.
pub(super) fn confine(plan: &Plan, hold_renames: bool) -> Result<Option<OwnedFd>, SetupError> {
    drop_privileges().during(Part::Privileges)?;
    restrict_files(&plan.mounts).during(Part::Landlock)?;
    sys::install_filter(&filter::program(hold_renames, plan.nested), hold_renames)
        .during(Part::Seccomp)
}

fn drop_privileges() -> rustix::io::Result<()> {
    let none = CapabilitySet::empty();
    rustix::thread::set_no_new_privs(true)?;
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    // The command must not trace this process, or open its descriptors through /proc.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)
}

fn restrict_files(mounts: &[Mount]) -> Result<(), Box<dyn std::error::Error>> {
    let mut rules = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .create()?
        .add_rule(PathBeneath::new(PathFd::new("/")?, AccessFs::from_read(NEWEST)))?;
    for mount in mounts {
        if let Some(access) = beyond_reading(&mount.source) {
            rules = rules.add_rule(PathBeneath::new(PathFd::new(&mount.at)?, access))?;
        }
    }
    match rules.restrict_self()?.ruleset {
        RulesetStatus::NotEnforced => Err("the kernel does not enforce it".into()),
        RulesetStatus::PartiallyEnforced | RulesetStatus::FullyEnforced => Ok(()),
    }
}

fn beyond_reading(source: &Source) -> Option<BitFlags<AccessFs>> {
    match source {
        Source::Copy(_) | Source::Writable(_) | Source::Fresh => Some(AccessFs::from_all(NEWEST)),
        Source::Devices => Some(AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev),
        // Debuggers write a process's memory there, and runtimes name their threads.
        Source::Processes => Some(AccessFs::WriteFile | AccessFs::Truncate),
        Source::ReadOnly(_)
        | Source::Layered { .. }
        | Source::Empty
        | Source::Hidden
        | Source::File(_)
        | Source::Link(_) => None,
    }
}
