//! Reading the files in which people set things.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use kule_tree::TreePath;
use rustix::fs::{Mode, OFlags};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, shown};

/// The `[copy]` table of a project's settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CopySettings {
    pub skip: Vec<TreePath>,
    /// Build caches to copy whatever their size.
    pub keep: Vec<TreePath>,
    /// Folders that are shown as they are, and never copied.
    pub read_only: Vec<TreePath>,
}

const PROJECT: &str = ".kule/project.toml";
const MAX_FILE: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Project {
    copy: TypedCopy,
    // These are not about the copy. They are named so that a misspelt table is an error.
    checks: IgnoredAny,
    measures: IgnoredAny,
    structure: IgnoredAny,
    hooks: IgnoredAny,
    services: IgnoredAny,
    env: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TypedCopy {
    skip: Vec<String>,
    keep: Vec<String>,
    read_only: Vec<String>,
}

impl CopySettings {
    pub fn load(workspace: &Path) -> Result<Self> {
        let Some(text) = read_text(&workspace.join(PROJECT))? else { return Ok(Self::default()) };
        let Project { copy, .. } = toml::from_str(&text).map_err(|error| {
            let line = 1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count();
            Error::new(format!("{PROJECT}:{line}: {}", error.message()), "correct it; [copy] takes `skip`, `keep` and `read_only`, each a list such as [\"tmp\"]")
        })?;
        let paths =
            |typed: Vec<String>| typed.iter().map(|path| parse_path(path)).collect::<Result<_>>();
        Ok(Self {
            skip: paths(copy.skip)?,
            keep: paths(copy.keep)?,
            read_only: paths(copy.read_only)?,
        })
    }
}

fn parse_path(typed: &str) -> Result<TreePath> {
    let names: Vec<&str> =
        typed.trim().split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    let path = TreePath::new(names.join("/")).filter(|path| {
        !path.is_root() && !kule_git::is_in_git(path) && !typed.contains(['*', '\\'])
    });
    path.ok_or_else(|| {
        Error::new(
            format!("{PROJECT}: {typed:?} under [copy] is not a path in the project"),
            "write it from the top of the project, with `/`, without `..` or `*`, and outside .git",
        )
    })
}

/// Reads a settings file, if there is one.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    let refuse = |why: &str, hint| Error::new(format!("{} {why}", shown(path)), hint);
    let unreadable = |error: std::io::Error| {
        refuse(
            &format!("cannot be read: {error}"),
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
    if bytes.len() as u64 > MAX_FILE {
        return Err(refuse("is over the limit of 1 MiB", "make it smaller"));
    }
    String::from_utf8(bytes).map(Some).map_err(|_| refuse("is not UTF-8 text", "save it as UTF-8"))
}
