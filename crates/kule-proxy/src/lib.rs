//! Tunnels, TLS and secret filling, behind a judge.
