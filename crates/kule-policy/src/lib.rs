//! The Cedar schema, the default rules and verdicts. Touches no disk and no network.

mod error;
mod facts;
mod file;
mod fold;
mod host;
mod lint;
mod memo;
mod policy;
mod probe;
mod rule;
mod rule_set;
mod source;
mod subject;
mod verdict;

pub use error::PolicyError;
pub use host::{HostName, HostNameError};
pub use memo::Memo;
pub use policy::Policy;
pub use rule::Rule;
pub use source::{DEFAULT_POLICY, Source, Sources};
pub use subject::{Change, Connection, Context, FileEffect, FileKind, GitEffect, GitKind};
pub use verdict::{Judgement, NO_RULE, REMEMBERED, Verdict};
