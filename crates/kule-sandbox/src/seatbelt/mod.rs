//! A plan, for a system without mounts. Nothing here calls macOS, so it is tested everywhere.
//!
//! `layout` leaves each folder where it really is, and says what a run may do there. `stage` puts
//! links and files where the plan has mounts, and `profile` writes the rules for Seatbelt.

mod layout;
mod profile;
mod refusals;
mod stage;
#[cfg(test)]
mod tests;

pub(crate) use layout::Layout;
pub(crate) use profile::profile;
pub(crate) use refusals::refusals;
pub(crate) use stage::stage;
