//! The user's variables that builds depend on.

use kule_mask::Format;

use crate::covers::read;
use crate::places::{locate, path_variable};
use crate::{Kind, Kit};

/// A warm cache stays warm only with the same flags.
#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "CC", "CXX", "AR", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "CMAKE_GENERATOR", "CMAKE_BUILD_PARALLEL_LEVEL",
    "CMAKE_BUILD_TYPE", "CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER", "CMAKE_EXPORT_COMPILE_COMMANDS",
    "RUSTFLAGS", "RUSTDOCFLAGS", "RUSTC_WRAPPER", "RUSTUP_TOOLCHAIN", "RUSTUP_AUTO_INSTALL", "RUST_BACKTRACE", "RUST_LOG",
    "CARGO_INCREMENTAL", "CARGO_BUILD_JOBS", "CARGO_BUILD_TARGET", "CARGO_TERM_COLOR",
    "NODE_ENV", "NODE_OPTIONS", "NVM_BIN", "NVM_INC", "NPM_CONFIG_PREFIX", "FNM_MULTISHELL_PATH",
    "PYENV_VERSION", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "VIRTUAL_ENV_PROMPT", "CONDA_DEFAULT_ENV", "CONDA_EXE",
    "CONDA_SHLVL", "MAMBA_EXE", "GOBIN", "GOFLAGS", "GOPRIVATE", "GONOSUMDB", "GOTOOLCHAIN", "CGO_ENABLED",
    "MAVEN_OPTS", "GRADLE_OPTS", "JAVA_TOOL_OPTIONS", "RBENV_VERSION", "ASDF_DIR", "HOMEBREW_CELLAR", "HOMEBREW_REPOSITORY",
    "NIX_PROFILES", "LOCALE_ARCHIVE", "LESS", "LS_COLORS", "MANPAGER",
];
/// Each is a list of folders that a build reads.
#[rustfmt::skip]
const SEARCH_PATHS: [&str; 11] = [
    "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "PKG_CONFIG_PATH", "PYTHONPATH",
    "NODE_PATH", "GEM_PATH", "PERL5LIB", "TERMINFO_DIRS",
];

impl Kit {
    /// pnpm cannot link from its store into a copy, and would start another one in the workspace.
    pub(crate) fn keep_pnpm_at_its_store(&mut self) {
        let mut own = self.settings.iter().filter(|setting| {
            [".npmrc", "pnpm/rc", "pnpm/config.yaml"]
                .iter()
                .any(|name| setting.path.ends_with(name))
        });
        let names_one = |text: Vec<u8>| {
            ["store-dir", "storeDir"].iter().any(|key| String::from_utf8_lossy(&text).contains(key))
        };
        if !own.any(|setting| read(&setting.real).is_some_and(names_one)) {
            let home = path_variable("PNPM_HOME")
                .unwrap_or_else(|| locate(&self.validator.home, ".local/share/pnpm"));
            self.env.push(("pnpm_config_store_dir".into(), home.join("store").into()));
        }
    }

    pub(crate) fn add_variables(&mut self) {
        for (name, value) in std::env::vars_os() {
            let text = name.to_str().unwrap_or_default();
            if SEARCH_PATHS.contains(&text) {
                for folder in std::env::split_paths(&value).filter(|folder| folder.is_absolute()) {
                    if !self.shows(&folder)
                        && let Some(real) = self.offer(&folder, Kind::ReadOnly, &format!("${text}"))
                    {
                        self.cover_secrets_in(&real);
                    }
                }
            } else if !FLAGS.contains(&text) || looks_secret(value.as_encoded_bytes()) {
                continue;
            }
            self.env.push((name, value));
        }
    }
}

fn looks_secret(value: &[u8]) -> bool {
    !kule_mask::mask(Format::Shell, value, &[]).secrets.is_empty()
}
