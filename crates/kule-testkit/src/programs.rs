//! Where the agents that tests run are.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The `scripted-agent` program. See [`Act`](crate::Act) for what it can do.
pub fn scripted_agent() -> PathBuf {
    // Tests run from `deps`, and cargo puts programs beside that folder.
    let test = env::current_exe().unwrap();
    let found = test.ancestors().map(|folder| folder.join("scripted-agent")).find(|p| p.is_file());
    found.expect("scripted-agent is not built: run `cargo test --workspace`, or `cargo build -p kule-testkit` first")
}

/// Makes `path` a program that starts the scripted agent with `flag`, which may be empty.
///
/// The agent is the file's interpreter, so a profile that locates `path` finds it too.
pub fn install_scripted_agent(path: &Path, flag: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!{} {flag}\n", scripted_agent().display())).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// The folder to put on `PATH` for the real Claude Code adapter.
pub fn claude_code() -> PathBuf {
    const HINT: &str = "set KULE_TEST_AGENTS to a folder, and run \
        `npm install --prefix \"$KULE_TEST_AGENTS\" @agentclientprotocol/claude-agent-acp`";
    let agents = env::var_os("KULE_TEST_AGENTS");
    let agents = agents.unwrap_or_else(|| panic!("this test needs the real Claude Code: {HINT}"));
    let bin = std::path::absolute(agents).unwrap().join("node_modules/.bin");
    assert!(bin.join("claude-agent-acp").is_file(), "no claude-agent-acp in {bin:?}: {HINT}");
    bin
}

/// A toolchain with `cargo`, `rustc` and `rustup` in `bin`, which any user can read.
pub fn rust_toolchain() -> PathBuf {
    let folder = env::var_os("KULE_TEST_AGENTS").map(|agents| Path::new(&agents).join("toolchain"));
    let found = folder.and_then(|folder| folder.canonicalize().ok());
    found.expect("this test needs the copy of cargo that scripts/test makes")
}
