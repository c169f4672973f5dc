//! Turning the engine's values into text for people. Whatever came from a task is escaped on the way.

mod bulk;
pub mod checks;
pub mod diff;
pub mod effects;
pub mod ending;
pub mod pager;
pub mod profile;
pub mod receipt;
pub mod report;
pub mod stream;
pub mod style;
mod words;
