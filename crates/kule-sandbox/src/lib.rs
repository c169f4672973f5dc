//! A sandbox plan as data, and its executor. This is the only crate with `unsafe`.
//!
//! A [`Holder`] keeps a task's namespaces and its copy mounted. For each [`Plan`] it starts an
//! init process, which builds the view, confines itself and runs the command.

mod channel;
mod error;
mod linux;
mod plan;
mod protocol;
mod system;

pub use channel::{Channel, borrow_all};
pub use error::{Part, SetupError};
pub use linux::{Holder, Socket, close_inherited};
pub use plan::{AbsPath, Identity, Layers, Mount, Plan, Site, Source, Stream, Tree};
pub use protocol::{Exit, Order, Report};
pub use system::system_mounts;
