//! Kule as its users run it: the real program, the real sandbox and real git.

#![allow(clippy::unwrap_used)]

mod agent_files;
mod agents;
mod bad_input;
mod boundaries;
mod branches;
mod checks;
mod commit;
mod conversations;
mod copy;
mod crashes;
mod diff;
mod disk;
mod explain;
mod extensions;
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
mod profiles;
mod projects;
mod questions;
mod real_agents;
mod registries;
mod round_trip;
mod runs;
mod secrets;
mod servers;
mod services;
mod shell;
mod sign_in;
mod steps;
mod tasks;
mod terminal;
mod toolchains;
mod trials;
