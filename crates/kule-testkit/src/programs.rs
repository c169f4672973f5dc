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

/// The folder to put on `PATH` for the real agents.
pub fn real_agents() -> PathBuf {
    let bin =
        env::var_os("KULE_TEST_AGENTS").map(|agents| Path::new(&agents).join("node_modules/.bin"));
    let found = bin.and_then(|bin| bin.canonicalize().ok());
    found.expect("this test needs the agents that scripts/test installs")
}

/// A toolchain with `cargo`, `rustc` and `rustup` in `bin`, which any user can read.
pub fn rust_toolchain() -> PathBuf {
    let folder = env::var_os("KULE_TEST_AGENTS").map(|agents| Path::new(&agents).join("toolchain"));
    let found = folder.and_then(|folder| folder.canonicalize().ok());
    found.expect("this test needs the copy of cargo that scripts/test makes")
}
