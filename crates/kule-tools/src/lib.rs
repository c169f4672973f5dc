//! What a task gets of the user's machine: toolchains, caches and settings, and none of their credentials.
//!
//! This crate only reads, and only what the user owns. It follows their links, and judges where those lead.

mod catalogue;
mod covers;
mod home_files;
mod kit;
mod places;
mod profiles;
mod programs;
mod settings;
mod tied;
mod validator;
mod variables;

pub use covers::{Cover, files_in};
pub use home_files::{is_cache, is_offered, runs_at_start};
pub use kit::{Grant, Kind, Kit, Refused};
pub use profiles::masked;
pub use programs::installation_of;
pub use settings::Setting;
pub use tied::tied_to;
pub use validator::{Refusal, Validator};
