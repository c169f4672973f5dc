//! Permissions that Kule lends itself, to read what a task made unreadable.

use std::collections::HashMap;
use std::io;
use std::os::fd::BorrowedFd;

use parking_lot::{Mutex, MutexGuard};

use crate::os::Pinned;
use crate::stat::as_mode;
use crate::{Kind, Stat};

/// Entries whose owner's permissions are raised until this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Loans(Mutex<HashMap<(u64, u64), Loan>>);

#[derive(Debug)]
struct Loan {
    entry: Pinned,
    true_mode: u32,
}

impl Loans {
    /// Makes a file readable, or a folder readable and searchable.
    pub(crate) fn take(&self, parent: BorrowedFd<'_>, name: &[u8]) -> io::Result<()> {
        let mut loans = self.loans();
        let (entry, stat) = Pinned::at(parent, name)?;
        let needed = match stat.kind {
            Kind::Folder => 0o500,
            Kind::File => 0o400,
            _ => return Ok(()),
        };
        if stat.mode & needed != needed && entry.set_mode(as_mode(stat.mode | needed)).is_ok() {
            loans.entry((stat.dev, stat.ino)).or_insert(Loan { entry, true_mode: stat.mode });
        }
        Ok(())
    }

    /// Gives `stat` the mode that the entry has when nothing is lent.
    pub(crate) fn correct(&self, mut stat: Stat) -> Stat {
        if let Some(loan) = self.loans().get(&(stat.dev, stat.ino)) {
            stat.mode = loan.true_mode;
        }
        stat
    }

    /// Ends the loan on an entry whose mode is being set.
    pub(crate) fn forget(&self, stat: &Stat) {
        self.loans().remove(&(stat.dev, stat.ino));
    }

    fn loans(&self) -> MutexGuard<'_, HashMap<(u64, u64), Loan>> {
        self.0.lock()
    }
}

impl Drop for Loans {
    fn drop(&mut self) {
        for loan in self.loans().values() {
            let _ = loan.entry.set_mode(as_mode(loan.true_mode));
        }
    }
}
