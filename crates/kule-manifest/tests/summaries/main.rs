//! Every case goes through the public API, by way of `fixture`.

mod bad_input;
mod cargo;
mod fixture;
mod layout;
mod npm;
mod python;
mod yarn_and_pnpm;
