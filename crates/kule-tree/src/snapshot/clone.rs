//! A task's whole copy of a generation, for machines without overlays.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::build::Builder;
use super::survey::{Recorded, Survey};
use super::{Exclusions, Generation, Restamp, Snapshots, manifest};
use crate::{Dir, Listing, Progress};

impl Snapshots {
    /// Copies a generation into the empty folder `tree`, and keeps a record of it in `record`.
    pub fn clone_into(
        &self,
        generation: &Generation,
        tree: &Dir,
        record: &Path,
        restamp: &dyn Restamp,
        progress: &Progress,
    ) -> io::Result<()> {
        let mut all =
            self.entries(generation).map(|(above, below)| manifest::flatten(&above, &below))?;
        let builder = Builder::new(self.view(generation, None)?, restamp, progress).frozen();
        builder.layer(&mut all, tree, Recorded::default(), &[])?;
        drop(all);
        let entries = Survey::new(tree, &Exclusions::default())?.differences(Recorded::default())?;
        manifest::write(record, "", &entries)
    }
}

/// Adds to `listing` the paths where a clone may have changed.
pub fn list_changed_in_clone(tree: &Dir, record: &Path, listing: &mut Listing) -> io::Result<()> {
    let recorded = manifest::read(record).ok_or_else(|| {
        io::Error::new(ErrorKind::InvalidData, "the record of the task's copy is damaged")
    })?;
    let recorded = Recorded { entries: &recorded.entries, ..Recorded::default() };
    manifest::list(&Survey::new(tree, &Exclusions::default())?.differences(recorded)?, listing);
    Ok(())
}
