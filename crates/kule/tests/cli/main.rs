//! Kule as its users run it: the real program, the real sandbox and real git.

#![allow(clippy::unwrap_used)]

mod agent_files;
mod agent_tools;
mod agents;
mod app;
mod bad_input;
#[cfg(target_os = "linux")]
mod boundaries;
mod branches;
mod caseless;
mod chat;
mod checks;
mod commit;
mod context;
mod conversations;
mod copy;
mod crashes;
mod daemon;
mod detached;
mod diff;
mod disk;
mod editors;
mod explain;
mod extensions;
mod fixture;
mod git;
mod git_meanwhile;
mod git_secrets;
mod git_sync;
mod headless;
mod history;
mod home;
mod hooks;
mod limits;
mod loopback;
#[cfg(target_os = "linux")]
mod manual;
mod masking;
mod merging;
mod model;
mod network;
mod policy;
mod profiles;
mod projects;
mod questions;
mod real_agents;
mod reference;
mod registries;
mod round_trip;
mod runs;
mod secrets;
mod servers;
mod services;
mod shell;
mod sign_in;
mod slips;
mod steps;
#[cfg(target_os = "linux")]
mod stored;
mod tasks;
mod terminal;
mod toolchains;
mod trials;
