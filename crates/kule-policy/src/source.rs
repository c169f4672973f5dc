use serde::{Deserialize, Serialize};

/// The built-in rules, as one Cedar file.
pub const DEFAULT_POLICY: &str =
    concat!(include_str!("../rules/changes.cedar"), include_str!("../rules/network.cedar"));

/// What rules can ask about, in Cedar's schema syntax.
pub(crate) const SCHEMA: &str = include_str!("../rules/schema.cedarschema");

// The halves of the default are parsed apart, so that a connection does not pay for the file rules.
pub(crate) const DEFAULT_CHANGES: &str = include_str!("../rules/changes.cedar");
pub(crate) const DEFAULT_NETWORK: &str = include_str!("../rules/network.cedar");
pub(crate) const DEFAULT_NAME: &str = "built-in";

/// The policy files in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sources {
    /// Replaces the default policy.
    pub main: Option<Source>,
    pub added: Vec<Source>,
    /// Comes with the project, so it may only forbid.
    pub workspace: Option<Source>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// The file's path, for messages.
    pub name: String,
    pub text: String,
}
