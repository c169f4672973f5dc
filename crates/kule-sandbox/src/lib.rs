//! A sandbox plan as data, and its executor. This is the only crate with `unsafe`.
//!
//! A [`Holder`] keeps a task's namespaces and its copy mounted. For each [`Plan`] it starts an
//! init process, which builds the view, confines itself and runs the command.

mod cgroup;
mod channel;
mod error;
mod linux;
mod plan;
mod protocol;
mod system;

pub use cgroup::Cgroup;
pub use channel::{Channel, borrow_all};
pub use error::{Part, SetupError};
pub use linux::{Holder, Socket, close_inherited, has_own_pid_max};
pub use plan::{
    AbsPath, Identity, Layers, Limits, Mount, Plan, Role, Site, Source, Stream, Tree, without_dots,
};
pub use protocol::{Exceeded, Exit, Order, Report, Wanted};
pub use system::{is_system, system_mounts};
