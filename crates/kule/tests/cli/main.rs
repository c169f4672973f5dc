//! Kule as its users run it: the real program, the real sandbox and real git.

#![allow(clippy::unwrap_used)]

mod agents;
mod bad_input;
mod boundaries;
mod branches;
mod commit;
mod copy;
mod crashes;
mod diff;
mod disk;
mod fixture;
mod git;
mod git_meanwhile;
mod history;
mod loopback;
mod masking;
mod merging;
mod model;
mod network;
mod policy;
mod questions;
mod registries;
mod round_trip;
mod runs;
mod secrets;
mod servers;
mod steps;
mod tasks;
mod terminal;
