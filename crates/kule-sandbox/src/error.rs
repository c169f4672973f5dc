//! One error for each part of the sandbox.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("cannot set up {}: {cause}", part.name())]
pub struct SetupError {
    pub part: Part,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Part {
    Namespaces,
    Copy,
    Network,
    View,
    Terminal,
    Privileges,
    Landlock,
    Seccomp,
    Seatbelt,
    Limits,
    Process,
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "the sandbox's namespaces",
            Self::Copy => "the task's copy",
            Self::Network => "the sandbox's network",
            Self::View => "the sandbox's view of the files",
            Self::Terminal => "the command's terminal",
            Self::Privileges => "the sandbox's reduced privileges",
            Self::Landlock => "Landlock",
            Self::Seccomp => "the seccomp filter",
            Self::Seatbelt => "the Seatbelt profile",
            Self::Limits => "the run's limits",
            Self::Process => "the sandbox's processes",
        }
    }
}

impl SetupError {
    pub fn hint(&self) -> &'static str {
        match self.part {
            Part::Seatbelt => {
                "run Kule outside any other sandbox, since macOS does not nest them; otherwise report this"
            }
            Part::Copy | Part::View if !crate::HAS_NAMESPACES => {
                "keep Kule's home on a local APFS disk with some room; KULE_HOME moves it"
            }
            Part::Namespaces | Part::Network | Part::View | Part::Privileges => {
                "Kule needs unprivileged user namespaces that may mount; `kule doctor` gives the fix for this machine"
            }
            Part::Copy => {
                "keep Kule's home on a local disk that overlayfs can write to, such as ext4, XFS or Btrfs; KULE_HOME moves it"
            }
            Part::Landlock => {
                "Kule needs Linux 5.19 or later, with `landlock` in the kernel's `lsm=` list"
            }
            Part::Seccomp => {
                "Kule needs Linux 5.19 or later, outside any container that intercepts system calls with a seccomp listener"
            }
            Part::Terminal | Part::Limits | Part::Process => {
                "check the limits on processes, open files and memory (`ulimit -a`), then try again"
            }
        }
    }
}

/// Says which part a failure belongs to.
pub(crate) trait During<T> {
    fn during(self, part: Part) -> Result<T, SetupError>;
}

impl<T, E: Display> During<T> for Result<T, E> {
    fn during(self, part: Part) -> Result<T, SetupError> {
        self.map_err(|cause| SetupError { part, cause: cause.to_string() })
    }
}
