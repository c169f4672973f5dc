//! The one gate between the user's folder and a task.

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Read, Seek, Write};

use crate::{MAX_TEXT, TreePath};

/// Hides secrets. Whatever reads the user's folder on a task's behalf reads through one.
pub trait Mask: Debug + Send + Sync {
    /// Whether a file of this name may need masking.
    fn covers(&self, path: &TreePath) -> bool;

    /// The content as a task may see it, or `None` if that is all of it. It is cut short past [`MAX_TEXT`].
    fn mask(&self, path: &TreePath, content: &[u8]) -> Option<Vec<u8>>;

    /// Whether a copy does without this entry of a folder.
    fn leaves_out(&self, folder: &TreePath, name: &[u8]) -> bool;
}

/// What was checked is what is handed on, even if the file is written meanwhile.
pub(crate) fn masked(mask: &dyn Mask, path: &TreePath, mut file: File) -> io::Result<File> {
    let mut content = Vec::new();
    (&file).take(MAX_TEXT + 1).read_to_end(&mut content)?;
    let masked = mask.mask(path, &content);
    if masked.is_some() || content.len() as u64 <= MAX_TEXT {
        file = crate::os::unnamed_file()?;
        file.write_all(&masked.unwrap_or(content))?;
    }
    file.rewind().map(|()| file)
}
