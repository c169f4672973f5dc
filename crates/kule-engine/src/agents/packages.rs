//! Installing a pinned package once, in a sandbox, into a store that tasks can only read.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};

use kule_agent::{Fetcher, Package};
use kule_sandbox::{AbsPath, Mount, Source};
use kule_tree::{Dir, Hash, Lock, TreePath, View};
use serde_json::Value;

use crate::run::{Captured, Unattended};
use crate::{Engine, Error, Openings, Outcome, Result};

/// A package that has been installed.
pub(super) struct Stored {
    pub mount: Mount,
    programs: AbsPath,
    /// The name of its own program.
    pub program: String,
}

const AT: &str = "/run/kule/packages";
/// A package is installed in its place, since a virtualenv works only at the path where it was made.
const FILES: &str = "files";
const WHOLE: &str = "whole";

const NODE: &str = r#"echo '{"private": true}' > package.json && exec "#;
const PYTHON: &str = r#"if command -v uv > /dev/null; then uv venv --quiet . && exec uv pip install --python bin/python "$@"; fi
python3 -m venv . && exec bin/pip install --disable-pip-version-check "$@""#;

impl Engine {
    pub(super) fn is_stored(&self, package: &Package) -> Result<bool> {
        Ok(self.home.root.join("packages").join(key(package)?).join(WHOLE).exists())
    }

    /// Installs it, unless that has been done.
    pub(super) fn stored(&self, package: &Package) -> Result<Stored> {
        let key = key(package)?;
        let (top, at) =
            (self.home.root.join("packages").join(&key), AbsPath::literal(AT).join(&key));
        let folder = top.join(FILES);
        if !top.join(WHOLE).exists() {
            let _installing = Lock::exclusive(&self.home.root.join("locks").join(&key))?;
            if !top.join(WHOLE).exists() {
                self.home.discard(&top)?;
                self.install(package, &top, &at).inspect_err(|_| drop(self.home.discard(&top)))?;
            }
        }
        let (programs, program) = match package.fetcher {
            Fetcher::Python => {
                ("bin", package.program.clone().unwrap_or_else(|| package.name().into()))
            }
            _ => (
                "node_modules/.bin",
                package.program.clone().map_or_else(|| main_program(&folder, package), Ok)?,
            ),
        };
        let mount = Mount { at, source: Source::ReadOnly(folder) };
        Ok(Stored { programs: mount.seen_at().join(programs), program, mount })
    }

    fn install(&self, package: &Package, top: &AbsPath, at: &AbsPath) -> Result<()> {
        let names = package.pinned.join(" ");
        self.front.notice(&format!("installing {names}, once"));
        let script = match package.fetcher {
            Fetcher::Npm => format!(
                "{NODE}npm install --no-audit --no-fund --no-update-notifier --loglevel error --fetch-retries 1 --fetch-retry-mintimeout 1000 \"$@\""
            ),
            Fetcher::Pnpm => format!("{NODE}pnpm add --config.node-linker=hoisted \"$@\""),
            Fetcher::Bun => format!("{NODE}bun add --linker hoisted \"$@\""),
            Fetcher::Python => PYTHON.into(),
        };
        let scratch = self.scratch()?;
        fs::create_dir_all(top.join(FILES))?;
        let script = format!("cd \"$0\" || exit\n{script}");
        let run = Unattended {
            argv: ["/bin/sh".into(), "-c".into(), script.into(), at.as_os_str().into()]
                .into_iter()
                .chain(package.pinned.iter().map(OsString::from))
                .collect(),
            openings: Openings { without_secrets: true, ..Openings::default() },
            mounts: vec![Mount { at: at.clone(), source: Source::Writable(top.join(FILES)) }],
            keeps_apart: false,
            is_cancelled: &|| false,
        };
        let Captured { exit, ran, output, .. } = self.capture(&scratch.task, run)?;
        if exit.code() != 0 {
            let refused = ran
                .connections
                .iter()
                .find(|tally| tally.sum.outcome != Outcome::Passed && tally.sum.asks);
            let hint = refused.map_or(
                "check that its package manager is installed, and can reach its registry".into(),
                |tally| {
                    format!(
                        "it was refused {0}; `kule rules allow {0} --everywhere` opens that",
                        tally.sum.host
                    )
                },
            );
            return Err(
                Error::new(format!("cannot install {names}"), hint).with_details(output.lines(8))
            );
        }
        // Nothing checks it again, so it must be whole before it is marked so.
        kule_tree::sync_disk(File::open(top)?)?;
        Ok(fs::write(top.join(WHOLE), "")?)
    }

    /// Frees the packages that no profile or server names.
    pub(crate) fn discard_unused_packages(&self) -> Result<()> {
        let extensions = self.extensions()?;
        let Some(profiles) = self
            .agents_with(&extensions)?
            .into_iter()
            .map(|known| known.profile)
            .collect::<Option<Vec<_>>>()
        else {
            return Ok(());
        };
        let servers = extensions
            .iter()
            .flat_map(|extension| &extension.manifest.servers)
            .map(|server| &server.command);
        let packages = profiles
            .iter()
            .map(|profile| &profile.command)
            .chain(servers)
            .filter_map(|command| Package::in_command(command).ok()?);
        let used = packages
            .map(|package| key(&package).map(OsString::from))
            .collect::<Result<HashSet<_>>>()?;
        let stored = fs::read_dir(self.home.root.join("packages")).into_iter().flatten().flatten();
        Ok(stored
            .filter(|entry| !used.contains(&entry.file_name()))
            .try_for_each(|entry| self.home.discard(&entry.path()))?)
    }
}

impl Stored {
    pub fn argv(&self, program: &str, arguments: &[String]) -> Vec<OsString> {
        [self.programs.join(program).as_os_str().into()]
            .into_iter()
            .chain(arguments.iter().map(Into::into))
            .collect()
    }
}

fn key(package: &Package) -> Result<String> {
    Ok(format!("{:.16}", Hash::of_value(&(package.fetcher == Fetcher::Python, &package.pinned))?))
}

/// The one that `npx` would run: its only program, or that of its own name.
fn main_program(folder: &AbsPath, package: &Package) -> Result<String> {
    let (name, own) = (package.name(), package.name().rsplit('/').next().unwrap_or_default());
    let read = || {
        let folder = View::plain(Dir::open(folder).ok()?)
            .descend(&TreePath::new(format!("node_modules/{name}"))?)
            .ok()?;
        let manifest: Value =
            serde_json::from_slice(&folder.read(b"package.json", 1 << 20).ok()??).ok()?;
        match &manifest["bin"] {
            Value::Object(programs) if !programs.contains_key(own) => {
                let (first, file) = programs.iter().next()?;
                programs.values().all(|other| other == file).then(|| first.clone())
            }
            Value::Null => None,
            _ => Some(own.into()),
        }
    };
    read().ok_or_else(|| {
        Error::new(
            format!("{name} does not have one program to run"),
            format!("name it, as in npx --package {name}@VERSION PROGRAM"),
        )
    })
}
