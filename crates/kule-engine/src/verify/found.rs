//! The usual checks of a project that names none.

use std::path::Path;

use kule_tree::View;
use serde_json::Value;

use crate::settings::{Check, Project};
use crate::{Engine, Result, Task, shown};

/// A check's name and its command.
type Found = (&'static str, String);

const MAX_MANIFEST: u64 = 1 << 20;

impl Engine {
    /// The checks that Kule found by itself, by name and command, unless the user has answered about just these.
    pub fn checks_to_confirm(&self, task: &Task) -> Result<Vec<(String, String)>> {
        let base = self.hold(task)?.base_view()?;
        let found = if Project::in_base(&base)?.names_checks { Vec::new() } else { find(&base) };
        Ok(if self.store.fact(&key(&task.workspace, &found))?.is_some() {
            Vec::new()
        } else {
            found
        })
    }

    pub fn confirm_checks(
        &self,
        task: &Task,
        found: &[(String, String)],
        are_wanted: bool,
    ) -> Result<()> {
        self.store.set_fact(&key(&task.workspace, found), &are_wanted.to_string())
    }

    /// A project's settings, with the checks that were found unless the user declined them.
    pub(crate) fn with_found_checks(&self, workspace: &Path, tree: &View) -> Result<Project> {
        let mut project = Project::in_base(tree)?;
        if !project.names_checks {
            let found = find(tree);
            if self.store.fact(&key(workspace, &found))?.is_none_or(|answer| answer == "true") {
                let is_free = |(name, _): &(String, String)| {
                    project.checks.iter().all(|check| check.name != *name)
                };
                let checks = found.into_iter().filter(is_free).map(|(name, run)| Check {
                    name,
                    run,
                    ..Check::default()
                });
                project.checks.splice(0..0, checks.collect::<Vec<_>>());
            }
        }
        Ok(project)
    }
}

fn key(workspace: &Path, found: &[(String, String)]) -> String {
    format!("checks {} {found:?}", shown(workspace))
}

fn find(top: &View) -> Vec<(String, String)> {
    let top = Top(top);
    let mut all: Vec<(String, String)> = Vec::new();
    for (tool, found) in [
        ("cargo", top.cargo()),
        ("js", top.node()),
        ("python", top.python()),
        ("go", top.go()),
        ("make", top.make()),
    ] {
        for (kind, command) in found {
            match all.iter().any(|(name, _)| name == kind) {
                false => all.push((kind.into(), command)),
                // A Makefile mostly calls the others.
                true if tool == "make" => {}
                true => all.push((format!("{kind}-{tool}"), command)),
            }
        }
    }
    all.sort();
    all
}

struct Top<'a>(&'a View);

impl Top<'_> {
    fn cargo(&self) -> Vec<Found> {
        let commands = [("build", "build"), ("test", "test"), ("lint", "clippy")];
        let commands = commands.map(|(kind, verb)| (kind, format!("cargo {verb} --workspace")));
        commands.into_iter().filter(|_| self.has("Cargo.toml")).collect()
    }

    fn node(&self) -> Vec<Found> {
        let manifest: Value = serde_json::from_str(&self.text("package.json")).unwrap_or_default();
        let locks = [
            ("pnpm-lock.yaml", "pnpm"),
            ("yarn.lock", "yarn"),
            ("bun.lock", "bun"),
            ("bun.lockb", "bun"),
        ];
        let manager =
            locks.iter().find(|(lock, _)| self.has(lock)).map_or("npm", |(_, manager)| manager);
        let is_real = |kind: &&str| {
            manifest["scripts"][*kind]
                .as_str()
                .is_some_and(|script| !script.contains("no test specified"))
        };
        // Without `CI`, some test runners watch for ever.
        let command = |kind| {
            (kind, format!("{}{manager} run {kind}", if kind == "test" { "CI=true " } else { "" }))
        };
        ["build", "test", "lint"].into_iter().filter(is_real).map(command).collect()
    }

    fn python(&self) -> Vec<Found> {
        let files = [
            "pyproject.toml",
            "setup.cfg",
            "setup.py",
            "tox.ini",
            "requirements.txt",
            "requirements-dev.txt",
        ];
        let settings = files.map(|name| self.text(name)).concat();
        let runners = [
            ("uv.lock", "uv run python"),
            ("poetry.lock", "poetry run python"),
            (".venv", ".venv/bin/python"),
            ("venv", "venv/bin/python"),
        ];
        let python =
            runners.iter().find(|(sign, _)| self.has(sign)).map_or("python3", |(_, runner)| runner);
        let test =
            if settings.contains("pytest") || self.has("pytest.ini") || self.has("conftest.py") {
                Some("pytest")
            } else {
                (!settings.is_empty() && self.has("tests")).then_some("unittest discover -s tests")
            };
        let lint =
            settings.contains("[tool.ruff") || self.has("ruff.toml") || self.has(".ruff.toml");
        // Without `-B`, a check would leave bytecode among the changes.
        [("test", test), ("lint", lint.then_some("ruff check"))]
            .into_iter()
            .filter_map(|(kind, module)| Some((kind, format!("{python} -B -m {}", module?))))
            .collect()
    }

    fn go(&self) -> Vec<Found> {
        let commands = [("build", "build -o /dev/null"), ("test", "test"), ("lint", "vet")];
        let commands = commands.map(|(kind, verb)| (kind, format!("go {verb} ./...")));
        commands.into_iter().filter(|_| self.has("go.mod")).collect()
    }

    fn make(&self) -> Vec<Found> {
        let text = ["GNUmakefile", "makefile", "Makefile"].map(|name| self.text(name)).join("\n");
        let rules = text
            .lines()
            .filter(|line| !line.starts_with(['\t', '#']))
            .filter_map(|line| line.split_once(':'));
        let targets: Vec<&str> = rules
            .filter(|(names, rest)| {
                !names.contains('=') && !rest.trim_start_matches(':').starts_with('=')
            })
            .flat_map(|(names, _)| names.split_whitespace())
            .collect();
        [("build", &["build", "all"][..]), ("test", &["test", "check"]), ("lint", &["lint"])]
            .into_iter()
            .filter_map(|(kind, names)| {
                Some((kind, format!("make {}", names.iter().find(|name| targets.contains(name))?)))
            })
            .collect()
    }

    fn has(&self, name: &str) -> bool {
        self.0.kind(name.as_bytes()).is_ok_and(|kind| kind.is_some())
    }

    /// Empty if it cannot be read.
    fn text(&self, name: &str) -> String {
        let bytes = self.0.read(name.as_bytes(), MAX_MANIFEST).ok().flatten().unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()
    }
}
