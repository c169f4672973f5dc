//! The policy, through its public interface.

#![allow(clippy::unwrap_used)]

mod defaults;
mod fixture;
mod host_names;
mod own_rules;
