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
        let found = find(name, folders)?.ok_or_else(missing)?;
        if is_version_shim(&found) {
            return Ok(Self {
                argv: [found.into()].into_iter().chain(arguments).collect(),
                needs: Vec::new(),
                version: None,
            });
        }
        let Launcher { program, interpreter } = Launcher::read(&found)?;

        let mut argv = Vec::new();
        let (mut needs, version) = (node::package_folders(&program), node::version(&program));
        if let Some((name, args)) = interpreter.split_first() {
            let interpreter = find(name, folders)?.ok_or_else(|| AgentError::NoInterpreter {
                script: program.clone(),
                interpreter: name.clone(),
            })?;
            // A virtualenv's Python finds its packages by the name that it is started under.
            let venv = Path::new(name)
                .ancestors()
                .nth(2)
                .filter(|top| top.is_absolute() && top.join("pyvenv.cfg").exists());
            argv.push(if venv.is_some() { name.into() } else { interpreter.clone().into() });
            argv.extend(args.iter().map(OsString::from));
            needs.extend(
                node::shared_libraries(&interpreter)
                    .into_iter()
                    .chain(venv.map(canonical).transpose()?),
            );
            needs.insert(interpreter);
        }
        argv.push(program.clone().into());
        argv.extend(arguments);
        needs.insert(program);
        Ok(Self { argv, needs: outermost(needs), version })
    }
}

/// The canonical path of the program that `name` means, or else a shim for it.
fn find(name: &str, folders: &[PathBuf]) -> Result<Option<PathBuf>, AgentError> {
    let candidates = if name.contains('/') {
        vec![PathBuf::from(name)]
    } else {
        folders.iter().map(|folder| folder.join(name)).collect()
    };
    // A relative entry would let the current folder choose what gets the agent's key.
    let found = candidates.into_iter().find(|path| path.is_absolute() && is_executable(path));
    found.map(|path| if is_version_shim(&path) { Ok(path) } else { canonical(&path) }).transpose()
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
