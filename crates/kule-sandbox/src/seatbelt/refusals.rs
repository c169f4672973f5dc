//! Reading what Seatbelt refused from the system log.

use std::collections::BTreeSet;

use super::layout::{Access, Layout};
use crate::{AbsPath, Wanted};

/// A line of the log ends like `Sandbox: cat(71) deny(1) file-read-data /Users/me/notes.txt`.
pub(crate) fn refusals(log: &str, layout: &Layout) -> Vec<Wanted> {
    let wanted = |line: &str| {
        let (_, refused) = line.split_once(") deny(")?.1.split_once(") ")?;
        let (operation, path) = refused.split_once(' ')?;
        let path = AbsPath::new(path)
            .filter(|_| operation.starts_with("file-") || operation == "network-outbound")?;
        // To be refused a write where it cannot even read is to want the path itself.
        let is_write = operation.starts_with("file-write") && layout.access(&path) == Access::Read;
        Some(Wanted { path, is_write })
    };
    log.lines().filter_map(wanted).collect::<BTreeSet<_>>().into_iter().collect()
}
