//! The proxy, through real sockets and real curl. Names under `.test` are only ever handed to an
//! upstream proxy that the test runs, so nothing is resolved or dialled beyond loopback.

#![allow(clippy::unwrap_used)]

mod keys;
mod plain;
mod refusals;
mod run;
mod servers;
mod tunnels;
mod upstream;
