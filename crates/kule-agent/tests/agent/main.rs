//! The client against an agent played by each test, and profiles against made-up installs.

#![allow(clippy::unwrap_used)]

mod cancel;
mod locate;
mod peer;
mod start_up;
mod turn;
