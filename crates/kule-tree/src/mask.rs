//! The one gate between the user's folder and a task.

use std::fs::File;
use std::io;

use crate::TreePath;

/// Gives a file of the user's folder as a task may see it. Nothing is masked yet.
///
/// Whatever reads the folder on a task's behalf must read what this returns.
pub(crate) fn mask(_path: &TreePath, file: File) -> io::Result<File> {
    Ok(file)
}
