//! Finds an agent that the user installed, and what the sandbox must show for it to start.

mod launcher;
mod node;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::AgentError;
use launcher::Launcher;

/// An agent that is ready to start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    /// Works with `needs` and the user's toolchains visible.
    pub argv: Vec<OsString>,
    /// Canonical files and folders, none inside another. Some may be under `/usr`.
    pub needs: Vec<PathBuf>,
    /// That of its npm package, if it is in one.
    pub version: Option<String>,
}

impl Installed {
    /// Looks for a command's program in `folders`. `agent` is for an error.
    pub fn find(agent: &str, command: &[String], folders: &[PathBuf]) -> Result<Self, AgentError> {
        let (name, arguments) = (
            command.first().map_or("", String::as_str),
            command.iter().skip(1).map(OsString::from),
        );
        let missing = || AgentError::NotInstalled { agent: agent.into(), program: name.into() };
        let found = find(name, folders).ok_or_else(missing)?;
        if is_version_shim(&found) {
            return Ok(Self {
                argv: [found.into()].into_iter().chain(arguments).collect(),
                needs: Vec::new(),
                version: None,
            });
        }
        let real = canonical(&found)?;
        let Launcher { program, interpreter } = Launcher::read(&real)?;

        let (mut needs, version) = (node::package_folders(&program), node::version(&program));
        let mut argv = Vec::new();
        if let Some((name, args)) = interpreter.split_first() {
            let interpreter = find(name, folders).ok_or_else(|| AgentError::NoInterpreter {
                script: program.clone(),
                interpreter: name.clone(),
            })?;
            argv.push(native(&interpreter, &mut needs)?);
            argv.extend(args.iter().map(OsString::from).chain([program.clone().into()]));
            needs.insert(program);
        } else {
            argv.push(native(if program == real { &found } else { &program }, &mut needs)?);
        }
        argv.extend(arguments);
        Ok(Self { argv, needs: outermost(needs), version })
    }
}

fn find(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let candidates = if name.contains('/') {
        vec![PathBuf::from(name)]
    } else {
        folders.iter().map(|folder| folder.join(name)).collect()
    };
    // A relative entry would let the current folder choose what gets the agent's key.
    candidates.into_iter().find(|path| path.is_absolute() && is_executable(path))
}

/// Adds what a program that is no script needs, and returns the path to start it by.
fn native(found: &Path, needs: &mut BTreeSet<PathBuf>) -> Result<OsString, AgentError> {
    let real = if is_version_shim(found) { found.into() } else { canonical(found)? };
    needs.extend(node::shared_libraries(&real).into_iter().chain([real.clone()]));
    // A virtualenv's Python finds its packages by the path that it is started under.
    let Some(top) = found.ancestors().nth(2).filter(|top| top.join("pyvenv.cfg").exists()) else {
        return Ok(real.into());
    };
    let venv = canonical(top)?;
    let path = venv.join(found.strip_prefix(top).unwrap_or(found));
    needs.insert(venv);
    Ok(path.into())
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// asdf, mise, nodenv and Volta choose the real program only when their shim runs, by its name.
fn is_version_shim(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("shims"))
        || path.canonicalize().is_ok_and(|real| real.ends_with("volta-shim"))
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
