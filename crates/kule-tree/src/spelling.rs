//! Telling a name from its other spellings, on a disk that takes `readme` for `README`.
//!
//! Otherwise a rename that changes only case would look half done, and its other half would delete the file.

use std::io;
use std::sync::{Arc, OnceLock};

use bstr::BString;
use parking_lot::Mutex;

use crate::Dir;

#[derive(Debug, Default)]
pub(crate) struct Spelling {
    /// Found out once for a whole tree.
    ignores_case: Arc<OnceLock<bool>>,
    /// The folder's names, when they were last needed.
    listed: Mutex<Vec<BString>>,
}

impl Spelling {
    pub fn for_subfolder(&self) -> Self {
        Self { ignores_case: self.ignores_case.clone(), listed: Mutex::default() }
    }

    /// `name` leads to an entry of `folder`. Says whether that is its own name.
    pub fn is_exact(&self, folder: &Dir, name: &[u8]) -> io::Result<bool> {
        if self.ignores_case.get().is_none() && name.iter().any(u8::is_ascii_alphabetic) {
            let is_upper = !name.iter().any(u8::is_ascii_lowercase);
            let other =
                if is_upper { name.to_ascii_lowercase() } else { name.to_ascii_uppercase() };
            // If the other spelling is not there, or is an entry of its own, the disk tells them apart.
            let is_found = folder.stat(&other)?.is_some();
            if is_found || folder.stat(name)?.is_some() {
                let _ = self
                    .ignores_case
                    .set(is_found && !(self.lists(folder, name)? && self.lists(folder, &other)?));
            }
        }
        match self.ignores_case.get() {
            Some(false) => Ok(true),
            None if name.is_ascii() => Ok(true),
            _ => self.lists(folder, name),
        }
    }

    fn lists(&self, folder: &Dir, name: &[u8]) -> io::Result<bool> {
        let mut listed = self.listed.lock();
        let has = |names: &[BString]| names.binary_search_by(|one| one[..].cmp(name)).is_ok();
        if !has(&listed) {
            *listed = folder.names()?;
        }
        Ok(has(&listed))
    }
}
