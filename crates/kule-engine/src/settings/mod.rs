//! Reading the files in which people set things.

mod checks;
mod config;
mod project;
mod structure;

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use kule_tree::{TreePath, View};
use rustix::fs::{Mode, OFlags};
use serde::de::DeserializeOwned;

pub(crate) use self::checks::Check;
pub use self::checks::CheckKind;
pub use self::config::Limits;
pub(crate) use self::project::{CopySettings, Hooks, Project, Service};
use crate::{Error, Result, shown};

const MAX_FILE: u64 = 1 << 20;

/// Reads a settings file, if there is one.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    let unreadable = |error: std::io::Error| {
        Error::new(
            format!("{} cannot be read: {error}", shown(path)),
            "make it a file that you may read, or remove it",
        )
    };
    // Opening a FIFO would wait for a writer.
    let file = match rustix::fs::open(path, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()) {
        Err(errno)
            if matches!(errno.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                && !path.is_symlink() =>
        {
            return Ok(None);
        }
        opened => File::from(opened.map_err(|errno| unreadable(errno.into()))?),
    };
    let mut bytes = Vec::new();
    file.take(MAX_FILE + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    as_text(path, bytes).map(Some)
}

/// Reads a settings file of a task's base, if there is one. It follows no link.
pub(crate) fn text_in_base(base: &View, path: &TreePath) -> Result<Option<String>> {
    let file = base.descend(&path.parent())?.open(path.name())?;
    file.map(|file| {
        let mut bytes = Vec::new();
        file.take(MAX_FILE + 1).read_to_end(&mut bytes)?;
        as_text(path.as_path(), bytes)
    })
    .transpose()
}

fn as_text(path: &Path, bytes: Vec<u8>) -> Result<String> {
    let refuse = |why: &str, hint| Error::new(format!("{} {why}", shown(path)), hint);
    if bytes.len() as u64 > MAX_FILE {
        return Err(refuse("is over the limit of 1 MiB", "make it smaller"));
    }
    String::from_utf8(bytes).map_err(|_| refuse("is not UTF-8 text", "save it as UTF-8"))
}

fn parse<T: DeserializeOwned>(name: &str, text: &str, hint: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        Error::new(format!("{name}:{line}: {}", error.message()), hint)
    })
}
