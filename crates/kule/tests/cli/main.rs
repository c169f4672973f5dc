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
mod explain;
mod fixture;
mod git;
mod git_meanwhile;
mod history;
mod home;
mod limits;
mod loopback;
mod masking;
mod merging;
mod model;
mod network;
mod policy;
mod projects;
mod questions;
mod registries;
mod round_trip;
mod runs;
mod secrets;
mod servers;
mod services;
mod shell;
mod steps;
mod tasks;
mod terminal;
mod toolchains;
