//! Finds an agent that the user installed, and what the sandbox must show for it to start.

mod launcher;
mod node;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{AgentError, Profile};
use launcher::Launcher;

/// An agent that is ready to start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    /// Works with only `needs` and the system folders visible, and with any `PATH`.
    pub argv: Vec<OsString>,
    /// Canonical files and folders, none inside another. Some may be under `/usr`.
    pub needs: Vec<PathBuf>,
}

pub fn locate(profile: &Profile, path_var: &OsStr) -> Result<Installed, AgentError> {
    let mut command = profile.command.iter();
    let name = command.next().map_or("", String::as_str);
    let found = find(name, path_var)?.ok_or_else(|| AgentError::NotInstalled {
        agent: profile.name.clone(),
        program: name.into(),
        install: profile.install.clone(),
    })?;
    let Launcher { program, interpreter } = Launcher::read(&found)?;

    let mut argv = Vec::new();
    let mut needs = node::package_folders(&program);
    if let Some((name, args)) = interpreter.split_first() {
        let interpreter = find(name, path_var)?.ok_or_else(|| AgentError::NoInterpreter {
            script: program.clone(),
            interpreter: name.clone(),
        })?;
        argv.push(interpreter.clone().into());
        argv.extend(args.iter().map(OsString::from));
        needs.extend(node::shared_libraries(&interpreter));
        needs.insert(interpreter);
    }
    argv.push(program.clone().into());
    argv.extend(command.map(OsString::from));
    needs.insert(program);
    Ok(Installed { argv, needs: outermost(needs) })
}

/// The canonical path of the program that `name` means.
fn find(name: &str, path_var: &OsStr) -> Result<Option<PathBuf>, AgentError> {
    let candidates = if name.contains('/') {
        vec![PathBuf::from(name)]
    } else {
        std::env::split_paths(path_var).map(|folder| folder.join(name)).collect()
    };
    let mut shim = None;
    // A relative entry would let the current folder choose what gets the agent's key.
    for path in candidates.into_iter().filter(|path| path.is_absolute() && is_executable(path)) {
        let real = canonical(&path)?;
        if !is_version_shim(&path, &real) {
            return Ok(Some(real));
        }
        shim.get_or_insert(path);
    }
    shim.map_or(Ok(None), |path| Err(AgentError::Shim { path }))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// asdf, mise, nodenv and Volta choose the real program only when their shim runs.
fn is_version_shim(path: &Path, real: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("shims")) || real.ends_with("volta-shim")
}

fn canonical(path: &Path) -> Result<PathBuf, AgentError> {
    path.canonicalize().map_err(|cause| AgentError::Unreadable { path: path.into(), cause })
}

fn outermost(paths: BTreeSet<PathBuf>) -> Vec<PathBuf> {
    // A folder sorts directly before what it holds.
    let mut paths = Vec::from_iter(paths);
    paths.dedup_by(|later, kept| later.starts_with(kept));
    paths
}
