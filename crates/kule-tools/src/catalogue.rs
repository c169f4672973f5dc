//! The toolchains that Kule knows, and the parts of each that a task gets.

use Part::{Cache, Clones, Hidden, Masked, Prefixes, Programs, Setting};

pub(crate) struct Tool {
    pub name: &'static str,
    /// Moves it from its usual places.
    pub variable: &'static str,
    /// From the user's home, unless they are absolute.
    pub places: &'static [&'static str],
    pub parts: &'static [Part],
}

/// Each path starts at the tool's folder, and the empty one is all of it. What is not named is not shown.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Programs(&'static str),
    Cache(&'static str),
    Setting(&'static str),
    /// Installations within its programs, each of which may have logins of its own. `*` is any name.
    Prefixes(&'static str),
    /// More files within its programs that may hold secrets.
    Masked(&'static str),
    /// Git repositories within it, whose remotes may have a login.
    Clones(&'static str),
    Hidden(&'static str),
}

const ALL: Part = Programs("");
const WHOLE: &[Part] = &[ALL];
const CACHE: &[Part] = &[Cache("")];
const VERSIONS: &[Part] = &[ALL, Prefixes("versions/*")];
const CONDA: &[Part] = &[ALL, Prefixes("envs/*")];

const fn tool(
    name: &'static str,
    variable: &'static str,
    places: &'static [&'static str],
    parts: &'static [Part],
) -> Tool {
    Tool { name, variable, places, parts }
}

#[rustfmt::skip]
pub(crate) const TOOLS: &[Tool] = &[
    tool("rustup", "RUSTUP_HOME", &[".rustup"], WHOLE),
    tool("Cargo", "CARGO_HOME", &[".cargo"], &[
        Programs("bin"), Cache("registry"), Cache("git"), Setting("config.toml"), Setting("config"), Setting("env"), Setting("env.fish"),
    ]),
    tool("Cargo", "CARGO_TARGET_DIR", &[], CACHE),
    tool("sccache", "SCCACHE_DIR", &[".cache/sccache"], CACHE),
    tool("ccache", "CCACHE_DIR", &[".cache/ccache", ".ccache"], CACHE),

    tool("nvm", "NVM_DIR", &[".nvm", ".config/nvm"], &[ALL, Prefixes("versions/node/*")]),
    tool("fnm", "FNM_DIR", &[".local/share/fnm", ".fnm", "Library/Application Support/fnm"], &[ALL, Prefixes("node-versions/*/installation")]),
    tool("nodenv", "NODENV_ROOT", &[".nodenv"], VERSIONS),
    tool("Volta", "VOLTA_HOME", &[".volta"], &[Programs("bin"), Programs("tools"), Prefixes("tools/image/node/*")]),
    tool("npm", "NPM_CONFIG_CACHE", &[".npm"], &[Cache("_cacache"), Cache("_npx")]),
    tool("pnpm", "PNPM_HOME", &[".local/share/pnpm", "Library/pnpm"], &[ALL, Cache("store"), Prefixes("global/*")]),
    tool("pnpm", "", &[".cache/pnpm"], CACHE),
    tool("Yarn", "YARN_CACHE_FOLDER", &[".cache/yarn", ".yarn/berry/cache"], CACHE),
    tool("Yarn", "", &[".config/yarn/global"], WHOLE),
    tool("Corepack", "COREPACK_HOME", &[".cache/node/corepack"], WHOLE),
    tool("node-gyp", "", &[".cache/node-gyp"], CACHE),
    tool("Bun", "BUN_INSTALL", &[".bun"], &[Programs("bin"), Programs("install"), Cache("install/cache"), Prefixes("install/global")]),
    tool("Deno", "DENO_DIR", &[".cache/deno"], &[Cache("npm"), Cache("remote"), Cache("gen")]),
    tool("Deno", "DENO_INSTALL", &[".deno"], &[Programs("bin"), Setting("env")]),
    tool("Playwright", "PLAYWRIGHT_BROWSERS_PATH", &[".cache/ms-playwright", "Library/Caches/ms-playwright"], &[ALL, Hidden("mcp-*")]),
    tool("Puppeteer", "PUPPETEER_CACHE_DIR", &[".cache/puppeteer"], WHOLE),
    tool("Cypress", "CYPRESS_CACHE_FOLDER", &[".cache/Cypress", "Library/Caches/Cypress"], WHOLE),

    tool("pyenv", "PYENV_ROOT", &[".pyenv"], &[ALL, Prefixes("versions/*"), Prefixes("versions/*/envs/*")]),
    tool("uv", "UV_PYTHON_INSTALL_DIR", &[".local/share/uv/python"], WHOLE),
    tool("uv", "UV_TOOL_DIR", &[".local/share/uv/tools"], &[ALL, Masked("*/uv-receipt.toml")]),
    tool("uv", "UV_CACHE_DIR", &[".cache/uv"], CACHE),
    tool("pip", "PIP_CACHE_DIR", &[".cache/pip"], CACHE),
    tool("pip", "PYTHONUSERBASE", &[".local"], &[Programs("lib")]),
    tool("pip", "", &["Library/Python"], WHOLE),
    tool("pipx", "PIPX_HOME", &[".local/share/pipx", ".local/pipx"], &[Programs("venvs"), Programs("shared"), Masked("venvs/*/pipx_metadata.json")]),
    tool("Poetry", "POETRY_CACHE_DIR", &[".cache/pypoetry", "Library/Caches/pypoetry"], &[Programs("virtualenvs"), Cache("artifacts"), Cache("cache"), Prefixes("virtualenvs/*")]),
    tool("pre-commit", "PRE_COMMIT_HOME", &[".cache/pre-commit"], &[Cache(""), Clones("repo*")]),
    tool("virtualenv", "WORKON_HOME", &[".virtualenvs", ".local/share/virtualenvs"], &[ALL, Prefixes("*")]),
    tool("virtualenv", "VIRTUAL_ENV", &[], WHOLE),
    tool("conda", "CONDA_PREFIX", &[], CONDA),
    tool("conda", "", &["miniconda3", "anaconda3", "miniforge3", "mambaforge"], CONDA),
    tool("conda", "MAMBA_ROOT_PREFIX", &["micromamba", ".local/share/mamba"], CONDA),
    tool("conda", "", &[".conda"], &[Programs("envs"), Cache("pkgs"), Prefixes("envs/*"), Masked("pkgs/urls*")]),
    tool("pixi", "PIXI_HOME", &[".pixi"], &[Programs("bin"), Programs("envs"), Prefixes("envs/*")]),

    tool("mise", "MISE_DATA_DIR", &[".local/share/mise"], &[ALL, Prefixes("installs/*/*"), Clones("plugins/*")]),
    tool("mise", "", &[".local/state/mise/trusted-configs"], WHOLE),
    tool("asdf", "ASDF_DATA_DIR", &[".asdf"], &[ALL, Prefixes("installs/*/*"), Clones("plugins/*")]),
    tool("Homebrew", "HOMEBREW_PREFIX", &["/home/linuxbrew/.linuxbrew", ".linuxbrew", "/opt/homebrew"], &[ALL, Hidden("var"), Clones("Library/Taps/*/*"), Clones("Homebrew/Library/Taps/*/*")]),
    tool("Nix", "", &[".nix-profile", ".local/state/nix/profile", "/nix/var/nix/profiles/default", "/run/current-system"], WHOLE),

    tool("Go", "GOROOT", &[], WHOLE),
    tool("Go", "GOPATH", &["go"], &[Programs("bin"), Cache("pkg")]),
    tool("Go", "GOMODCACHE", &[], CACHE),
    tool("Go", "GOCACHE", &[".cache/go-build"], CACHE),

    tool("Java", "JAVA_HOME", &[".jdks", "Library/Java/JavaVirtualMachines"], WHOLE),
    tool("SDKMAN", "SDKMAN_DIR", &[".sdkman"], &[ALL, Prefixes("candidates/*/*")]),
    tool("Maven", "MAVEN_USER_HOME", &[".m2"], &[Cache("repository"), Cache("wrapper"), Setting("settings.xml"), Setting("toolchains.xml")]),
    tool("Gradle", "GRADLE_USER_HOME", &[".gradle"], &[Cache("caches"), Cache("wrapper"), Programs("jdks"), Setting("gradle.properties")]),
    tool("Coursier", "COURSIER_CACHE", &[".cache/coursier"], CACHE),
    tool("Android", "ANDROID_HOME", &["Android/Sdk", "Library/Android/sdk"], WHOLE),

    tool("rbenv", "RBENV_ROOT", &[".rbenv"], &[ALL, Prefixes("versions/*"), Masked("vars")]),
    tool("RVM", "", &[".rvm"], &[ALL, Prefixes("rubies/*")]),
    tool("RubyGems", "GEM_HOME", &[".gem/ruby", ".local/share/gem/ruby"], WHOLE),
    tool(".NET", "DOTNET_ROOT", &[".dotnet"], &[ALL, Hidden("corefx")]),
    tool("NuGet", "NUGET_PACKAGES", &[".nuget/packages"], CACHE),
    tool("GHCup", "", &[".ghcup"], WHOLE),
    tool("opam", "OPAMROOT", &[".opam"], WHOLE),
    tool("Dart", "PUB_CACHE", &[".pub-cache"], &[Programs("bin"), Cache("hosted"), Cache("hosted-hashes"), Cache("global_packages")]),
    tool("Zig", "", &[".cache/zig"], CACHE),

    tool("terminal", "TERMINFO", &[".terminfo"], WHOLE),
    tool("Oh My Zsh", "ZSH", &[".oh-my-zsh"], &[
        ALL, Masked("custom/*.zsh"), Masked("custom/lib/*.zsh"), Masked("custom/plugins/*/*.plugin.zsh"), Clones("custom"), Clones("custom/*/*"),
    ]),
    tool("fzf", "", &[".fzf"], WHOLE),
    tool("Vim", "", &[".vim"], &[
        Programs("autoload"), Programs("bundle"), Programs("colors"), Programs("pack"), Programs("plugged"), Setting("vimrc"),
        Clones("bundle/*"), Clones("pack/*/*/*"), Clones("plugged/*"),
    ]),
];

/// Where an installation keeps logins beside its programs. `*` is any name.
#[rustfmt::skip]
pub(crate) const IN_PREFIX: &[&str] = &[
    ".env", ".npmrc", ".yarnrc", "bunfig.toml", "etc/npmrc", "etc/gemrc", "pip.conf", "conf/settings.xml",
    "postactivate", "bin/activate", "bin/activate.fish", "bin/preactivate", "bin/postactivate",
    ".condarc", "condarc", "condarc.d/*", ".mambarc", "pkgs/urls", "pkgs/urls.txt",
    "conda-meta/state", "conda-meta/history", "etc/conda/activate.d/*",
];
