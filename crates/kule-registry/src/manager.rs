//! The package managers that Kule knows how to ask.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub struct Manager {
    pub name: &'static str,
    /// The first of these on `PATH` is asked.
    programs: &'static [&'static str],
    /// Files at the top of a project that uses it.
    signs: &'static [&'static str],
    /// Downloads one small package into the current folder, and runs none of it. `{}` is that folder.
    pub(crate) arguments: &'static str,
    pub(crate) env: &'static [(&'static str, &'static str)],
    pub(crate) files: &'static [(&'static str, &'static str)],
}

pub struct Installed {
    pub manager: &'static Manager,
    pub(crate) program: PathBuf,
    /// Differs when the program does.
    pub version: String,
}

const PLAIN: Manager =
    Manager { name: "", programs: &[], signs: &[], arguments: "", env: &[], files: &[] };
const PACKAGE_JSON: (&str, &str) =
    ("package.json", r#"{"name": "probe", "license": "MIT", "dependencies": {"ms": "2.1.3"}}"#);
const NO_COREPACK: (&str, &str) = ("COREPACK_ENABLE_NETWORK", "0");

pub static MANAGERS: [Manager; 9] = [
    Manager {
        name: "npm",
        programs: &["npm", "npx"],
        signs: &["package.json"],
        arguments: "install --ignore-scripts --no-audit --no-update-notifier --fetch-retries 0 --cache {}/cache --no-global",
        files: &[PACKAGE_JSON],
        ..PLAIN
    },
    Manager {
        name: "pnpm",
        programs: &["pnpm"],
        signs: &["pnpm-lock.yaml"],
        arguments: "install --ignore-scripts --fetch-retries 0 --store-dir {}/store --config.cache-dir={}/cache --config.update-notifier=false",
        env: &[NO_COREPACK],
        files: &[PACKAGE_JSON],
    },
    Manager {
        name: "yarn",
        programs: &["yarn"],
        signs: &["yarn.lock"],
        arguments: "install",
        env: &[
            NO_COREPACK,
            ("YARN_CACHE_FOLDER", "{}/cache"),
            ("YARN_ENABLE_TELEMETRY", "0"),
            ("YARN_DISABLE_SELF_UPDATE_CHECK", "true"),
        ],
        files: &[PACKAGE_JSON, ("yarn.lock", "")],
    },
    Manager {
        name: "pip",
        programs: &["pip3", "pip"],
        signs: &["requirements.txt", "pyproject.toml", "setup.py", "Pipfile"],
        arguments: "download six --no-deps --only-binary :all: --no-cache-dir --retries 0 --no-input --disable-pip-version-check --dest {}",
        env: &[("PIP_REQUIRE_VIRTUALENV", "0")],
        ..PLAIN
    },
    Manager {
        name: "uv",
        programs: &["uv", "uvx"],
        signs: &["uv.lock"],
        arguments: "pip install six --no-deps --only-binary :all: --no-cache --no-python-downloads --target {}/packages",
        env: &[("UV_HTTP_RETRIES", "0")],
        ..PLAIN
    },
    Manager {
        name: "cargo",
        programs: &["cargo"],
        signs: &["Cargo.toml"],
        arguments: "fetch",
        env: &[("CARGO_HOME", "{}/home"), ("CARGO_NET_RETRY", "0"), ("RUSTUP_AUTO_INSTALL", "0")],
        files: &[
            (
                "Cargo.toml",
                "[package]\nname = \"probe\"\nversion = \"0.0.0\"\n[lib]\npath = \"lib.rs\"\n[dependencies]\ncfg-if = \"1\"\n[workspace]\n",
            ),
            ("lib.rs", ""),
        ],
    },
    Manager {
        name: "go",
        programs: &["go"],
        signs: &["go.mod"],
        arguments: "mod download github.com/google/uuid@v1.6.0",
        env: &[
            ("GOPATH", "{}/path"),
            ("GOMODCACHE", "{}/cache"),
            ("GOFLAGS", "-modcacherw"),
            ("GOTOOLCHAIN", "local"),
            ("GOVCS", "*:off"),
            ("GOWORK", "off"),
        ],
        ..PLAIN
    },
    Manager {
        name: "gem",
        programs: &["gem", "bundle"],
        signs: &["Gemfile"],
        arguments: "fetch rake --version 13.0.6",
        env: &[("GEM_SPEC_CACHE", "{}/cache")],
        ..PLAIN
    },
    Manager {
        name: "maven",
        programs: &["mvn"],
        signs: &["pom.xml"],
        arguments: "--batch-mode --quiet -Dmaven.repo.local={}/cache validate",
        // Maven reads no proxy variable, and ends before Java's slower compiler could pay.
        env: &[(
            "MAVEN_OPTS",
            "-XX:TieredStopAtLevel=1 -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port} -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port} -Daether.connector.http.useSystemProperties=true",
        )],
        files: &[(
            "pom.xml",
            "<project><modelVersion>4.0.0</modelVersion><parent><groupId>org.apache</groupId><artifactId>apache</artifactId><version>30</version></parent><artifactId>probe</artifactId></project>",
        )],
    },
];

impl Manager {
    /// A program in the workspace, such as its virtualenv's, is not the user's own.
    pub fn installed(&'static self, workspace: &Path) -> Option<Installed> {
        let path = std::env::var_os("PATH")?;
        let folders: Vec<PathBuf> = std::env::split_paths(&path)
            .filter(|folder| folder.is_absolute() && !folder.starts_with(workspace))
            .collect();
        let asked = self.programs.iter().take(if self.name == "pip" { 2 } else { 1 });
        asked.flat_map(|name| folders.iter().map(move |folder| folder.join(name))).find_map(
            |program| {
                let found = program
                    .metadata()
                    .ok()
                    .filter(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)?;
                let version = format!("{} {} {}", program.display(), found.len(), found.mtime());
                (!program.canonicalize().ok()?.starts_with(workspace)).then_some(Installed {
                    manager: self,
                    program,
                    version,
                })
            },
        )
    }

    /// Whether this project, or this command line, is likely to use it.
    pub fn is_wanted(&self, folders: &[&Path], command: &str) -> bool {
        command
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .any(|word| self.programs.contains(&word))
            || folders.iter().any(|folder| self.signs.iter().any(|sign| folder.join(sign).exists()))
    }
}
