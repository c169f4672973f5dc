//! A set of paths, as a tree of names.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};

use crate::TreePath;

/// Holds each path that was added, and the folders that lead to it.
#[derive(Clone, Debug, Default)]
pub struct Listing(BTreeMap<BString, Listing>);

static EMPTY: Listing = Listing(BTreeMap::new());

impl Listing {
    /// Adds a path, and returns the listing of what is in it.
    pub fn add(&mut self, path: &TreePath) -> &mut Self {
        path.components().fold(self, Self::add_name)
    }

    pub(crate) fn add_name(&mut self, name: &[u8]) -> &mut Self {
        self.0.entry(name.into()).or_default()
    }

    pub(crate) fn names(&self) -> Vec<BString> {
        self.0.keys().cloned().collect()
    }

    pub(crate) fn inside(&self, name: &[u8]) -> &Self {
        self.0.get(name.as_bstr()).unwrap_or(&EMPTY)
    }
}
