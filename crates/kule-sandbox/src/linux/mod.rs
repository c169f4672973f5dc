//! The executor for Linux.

mod confine;
mod filter;
mod holder;
mod init;
mod namespaces;
mod overlay;
mod pause;
mod rebuild;
mod renames;
#[allow(unsafe_code)]
mod sys;
mod view;

pub use holder::{Holder, Socket};
pub use sys::close_inherited;
