//! The package managers that Kule knows how to ask.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub struct Manager {
    pub name: &'static str,
    /// The first of these on `PATH` is asked.
    programs: &'static [&'static str],
    /// Other programs that use its registries.
    companions: &'static [&'static str],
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

const PLAIN: Manager = Manager {
    name: "",
    programs: &[],
    companions: &[],
    signs: &[],
    arguments: "",
    env: &[],
    files: &[],
};
const PACKAGE_JSON: (&str, &str) =
    ("package.json", r#"{"name": "probe", "license": "MIT", "dependencies": {"ms": "2.1.3"}}"#);
const NO_COREPACK: (&str, &str) = ("COREPACK_ENABLE_NETWORK", "0");

pub static MANAGERS: [Manager; 10] = [
    Manager {
        name: "npm",
        programs: &["npm"],
        companions: &["npx", "corepack", "bun", "bunx", "deno"],
        signs: &["package.json", "deno.json", "deno.jsonc"],
        arguments: "install --ignore-scripts --no-audit --no-update-notifier --fetch-retries 0 --cache {}/cache --no-global",
        files: &[PACKAGE_JSON],
        ..PLAIN
    },
    Manager {
        name: "pnpm",
        programs: &["pnpm"],
        signs: &["pnpm-lock.yaml"],
        arguments: "install --ignore-scripts --config.fetch-retries=0 --store-dir {}/store --config.cache-dir={}/cache --config.update-notifier=false",
        env: &[NO_COREPACK],
        files: &[PACKAGE_JSON],
        ..PLAIN
    },
    Manager {
        name: "yarn",
        programs: &["yarn"],
        signs: &["yarn.lock"],
        arguments: "install",
        // From version 2 on, it stops at a variable of its own that it does not know.
        env: &[
            NO_COREPACK,
            ("YARN_CACHE_FOLDER", "{}/cache"),
            ("YARN_ENABLE_TELEMETRY", "0"),
            ("YARN_ENABLE_IMMUTABLE_INSTALLS", "0"),
            ("YARN_GLOBAL_FOLDER", "{}/global"),
        ],
        files: &[PACKAGE_JSON, ("yarn.lock", ""), (".yarnrc", "disable-self-update-check true\n")],
        ..PLAIN
    },
    Manager {
        name: "pip",
        programs: &["pip3", "pip"],
        companions: &["pipx", "poetry", "tox"],
        signs: &["requirements.txt", "pyproject.toml", "setup.py", "Pipfile"],
        arguments: "download six --no-deps --only-binary :all: --no-cache-dir --retries 0 --no-input --disable-pip-version-check --dest {}",
        env: &[("PIP_REQUIRE_VIRTUALENV", "0")],
        ..PLAIN
    },
    Manager {
        name: "uv",
        programs: &["uv"],
        companions: &["uvx"],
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
        ..PLAIN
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
        programs: &["gem"],
        signs: &["Gemfile"],
        // `gem fetch` would pass over the host that has the index.
        arguments: "install rake --version 13.0.6 --no-document --no-user-install --install-dir {}/gems --bindir {}/bin",
        env: &[("GEM_SPEC_CACHE", "{}/cache")],
        ..PLAIN
    },
    Manager {
        name: "bundler",
        programs: &["bundle"],
        signs: &["Gemfile"],
        arguments: "install --retry 0",
        env: &[
            ("BUNDLE_GEMFILE", "{}/Gemfile"),
            ("BUNDLE_PATH", "{}/gems"),
            ("BUNDLE_USER_CACHE", "{}/cache"),
            ("BUNDLE_DEPLOYMENT", "false"),
            ("BUNDLE_FROZEN", "false"),
            ("GEM_SPEC_CACHE", "{}/specs"),
        ],
        files: &[("Gemfile", "source Gem.default_sources.first\ngem 'rake', '13.0.6'\n")],
        ..PLAIN
    },
    Manager {
        name: "maven",
        programs: &["mvn"],
        // Gradle is not asked, since a project brings its own. It shares Maven's central repository.
        companions: &["mvnw", "gradle", "gradlew"],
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

/// These take npm's logins from `~/.npmrc`, and from no file that a variable adds.
pub static BUN_AND_DENO: Manager = Manager {
    companions: &["bun", "bunx", "deno"],
    signs: &["bun.lock", "bun.lockb", "bunfig.toml", "deno.json", "deno.jsonc", "deno.lock"],
    ..PLAIN
};

impl Manager {
    pub fn installed(&'static self, workspace: &Path) -> Option<Installed> {
        let program = self.programs.iter().find_map(|name| on_path(name, workspace))?;
        let found = program.metadata().ok()?;
        let version = format!("{} {} {}", program.display(), found.len(), found.mtime());
        Some(Installed { manager: self, program, version })
    }

    /// Whether this project, or this command line, is likely to use it.
    pub fn is_wanted(&self, folders: &[&Path], command: &str) -> bool {
        command
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .any(|word| self.programs.contains(&word) || self.companions.contains(&word))
            || folders.iter().any(|folder| self.signs.iter().any(|sign| folder.join(sign).exists()))
    }
}

/// The user's own program of this name. One in the workspace, such as its virtualenv's, is not that.
pub(crate) fn on_path(name: &str, workspace: &Path) -> Option<PathBuf> {
    let is_own = |program: &PathBuf| {
        program.is_absolute()
            && !program.starts_with(workspace)
            && program.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0)
            && program.canonicalize().is_ok_and(|real| !real.starts_with(workspace))
    };
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(is_own)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_program_wants_the_manager_whose_registry_it_uses() {
        for (command, name) in
            [("deno run a.ts", "npm"), ("bunx vite", "npm"), ("pipx run black", "pip")]
        {
            let wanted = super::MANAGERS.iter().find(|manager| manager.is_wanted(&[], command));
            assert_eq!(wanted.map(|manager| manager.name), Some(name));
        }
    }
}
