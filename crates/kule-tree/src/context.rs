//! Errors that name their path.

use std::fmt::Display;
use std::io::{self, ErrorKind};

/// Adds the path to an error and keeps its kind.
pub trait At<T> {
    fn at(self, path: impl Display) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: impl Display) -> io::Result<T> {
        self.map_err(|error| {
            let error = error.into();
            io::Error::new(error.kind(), format!("{path}: {error}"))
        })
    }
}

/// Turns "there is no such entry" into `None`. A symlink where a folder or file was wanted is no such entry.
pub(crate) fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
