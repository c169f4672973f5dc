//! A sandbox plan as data, and its executors. This is the only crate with `unsafe`.
//!
//! A [`Holder`] keeps what a task's runs share. For each [`Plan`] it starts an init process, which
//! sets up the sandbox and runs the command. What differs between systems is behind `os`.

mod channel;
mod error;
mod holder;
pub mod host;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod places;
mod plan;
mod protocol;
mod run;
#[cfg(any(test, target_os = "macos"))]
mod seatbelt;
#[allow(unsafe_code)]
mod sys;
mod system;

#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;

pub use channel::{Channel, borrow_all};
pub use error::{Part, SetupError};
pub use holder::{Holder, Socket};
pub use os::Cgroup;
pub use plan::{
    AbsPath, Identity, Layers, Limits, Mount, OWN_FOLDER, Plan, Ports, Role, Site, Source, Stream,
    Tree, without_dots,
};
pub use protocol::{Exceeded, Exit, Order, Report, Wanted};
pub use system::{is_system, system_mounts};

/// Whether a task has paths and a loopback of its own. Without, its folders stay where Kule keeps
/// them, and it may use only the ports that its plan names.
pub const HAS_NAMESPACES: bool = os::HAS_NAMESPACES;
