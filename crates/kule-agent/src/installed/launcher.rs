//! Reads what a file on `PATH` would really run.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::canonical;
use crate::AgentError;

/// Enough for pnpm's wrapper, which repeats a long `NODE_PATH`.
const HEAD_BYTES: u64 = 64 << 10;

pub struct Launcher {
    /// Canonical.
    pub program: PathBuf,
    /// The interpreter's name and arguments. Empty for a native program.
    pub interpreter: Vec<String>,
}

impl Launcher {
    pub fn read(path: &Path) -> Result<Launcher, AgentError> {
        let text = head(path)?;
        Ok(match wrapped_program(path, &text) {
            Some(target) => {
                let program = canonical(&target)?;
                Launcher { interpreter: interpreter(&head(&program)?), program }
            }
            None => Launcher { program: path.into(), interpreter: interpreter(&text) },
        })
    }
}

fn head(path: &Path) -> Result<String, AgentError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut bytes))
        .map_err(|cause| AgentError::Unreadable { path: path.into(), cause })?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn interpreter(text: &str) -> Vec<String> {
    let line = text.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default();
    // `env` is left out: it would search the sandbox's PATH, not the user's.
    let is_env = |word: &&str| word.ends_with("/env") || *word == "-S";
    line.split_whitespace().skip_while(is_env).map(String::from).collect()
}

/// Where npm makes a symlink, pnpm writes a shell script with a line such as
/// `exec node  "$basedir/../package/index.js" "$@"`, or in newer versions
/// `exec node  "$basedir_abs"/'../package/index.js' "$@"`.
fn wrapped_program(path: &Path, text: &str) -> Option<PathBuf> {
    const QUOTES: [char; 2] = ['"', '\''];
    let target = text.strip_prefix("#!/bin/sh")?.lines().rev().find_map(|line| {
        let command = line.trim().strip_prefix("exec ")?.strip_suffix("\"$@\"")?;
        let (_, last_word) = command.rsplit_once("\"$basedir")?;
        let (_, quoted) = last_word.trim_end().split_once('/')?;
        let relative = quoted.trim_matches(QUOTES);
        (!relative.contains(QUOTES)).then_some(relative)
    })?;
    Some(path.parent()?.join(target))
}
