use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use kule_agent::{DEFAULT_AGENT, Installed, Profile};
use tempfile::TempDir;

const NODE_SCRIPT: &str = "#!/usr/bin/env node";

/// Makes each `path = content` and `path -> target`, then locates the agent with `bin` and
/// `nvm/bin` on PATH. Gives `argv | needs`, or `error | hint`.
fn locate(entries: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for entry in entries {
        let (name, rest) = entry.split_once(' ').unwrap();
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if let Some(target) = rest.strip_prefix("-> ") {
            symlink(root.join(target), path).unwrap();
        } else {
            fs::write(&path, rest.strip_prefix("= ").unwrap()).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }
    let path = ["shims", "bin", "nvm/bin"].map(|bin| root.join(bin));
    let profile = Profile::built_in(DEFAULT_AGENT).unwrap();
    let outcome = match Installed::find(&profile.name, &profile.installed_command(), &path) {
        Ok(found) => {
            let needs = Vec::from_iter(found.needs.iter().map(|need| need.as_os_str()));
            let gap = std::ffi::OsStr::new(" ");
            format!("{} | {}", found.argv.join(gap).display(), needs.join(gap).display())
        }
        Err(error) => format!("{error} | {}", profile.hint(&error)),
    };
    outcome.replace(&format!("{}/", root.display()), "")
}

/// Like `locate`, with Node under nvm and the agent's package in `package`.
fn locate_package(package: &str, entries: &[&str]) -> String {
    let manifest =
        r#"{"bin": {"a": "dist/a.js"}, "dependencies": {"dep": "1", "absent": "1", "../..": "1"}}"#;
    let script = format!("{package}/dist/a.js = {NODE_SCRIPT}");
    let manifest = format!("{package}/package.json = {manifest}");
    locate(&[&["nvm/bin/node = ELF", "package.json = {}", &script, &manifest], entries].concat())
}

#[test]
fn a_global_npm_install_needs_only_its_own_package() {
    let found = locate_package(
        "lib/node_modules/a",
        &[
            "bin/claude-agent-acp -> lib/node_modules/a/dist/a.js",
            "lib/node_modules/a/node_modules/dep/package.json = {}",
            "lib/node_modules/unrelated/package.json = {}",
        ],
    );
    assert_eq!(
        found,
        "nvm/bin/node lib/node_modules/a/dist/a.js | lib/node_modules/a nvm/bin/node"
    );
}

#[test]
fn a_local_npm_install_needs_its_siblings_but_not_the_project() {
    let found = locate_package(
        "app/node_modules/a",
        &[
            "bin/claude-agent-acp -> app/node_modules/a/dist/a.js",
            r#"app/node_modules/dep/package.json = {"peerDependencies": {"a": "1"}}"#,
        ],
    );
    assert_eq!(found, "nvm/bin/node app/node_modules/a/dist/a.js | app/node_modules nvm/bin/node");
}

#[test]
fn a_pnpm_install_is_found_through_its_wrapper() {
    for target in
        [r#""$basedir/../global/a/dist/a.js""#, r#""$basedir_abs"/'../global/a/dist/a.js'"#]
    {
        let found = locate_package(
            ".pnpm/a@1/node_modules/a",
            &[
                &format!("bin/claude-agent-acp = #!/bin/sh\n  exec node  {target} \"$@\"\nfi"),
                "global/a -> .pnpm/a@1/node_modules/a",
                ".pnpm/a@1/node_modules/dep -> .pnpm/dep@1/node_modules/dep",
                ".pnpm/dep@1/node_modules/dep/package.json = {}",
            ],
        );
        assert_eq!(found, "nvm/bin/node .pnpm/a@1/node_modules/a/dist/a.js | .pnpm nvm/bin/node");
    }
}

#[test]
fn a_lone_file_opens_no_folder() {
    let native = locate(&["bin/claude-agent-acp -> opt/a", "opt/a = ELF", "package.json = {}"]);
    assert_eq!(native, "opt/a | opt/a");
    let script = locate(&["bin/claude-agent-acp = #!/usr/bin/env -S node -x", "bin/node = ELF"]);
    assert_eq!(script, "bin/node -x bin/claude-agent-acp | bin/claude-agent-acp bin/node");
}

#[test]
fn a_node_with_shared_libraries_brings_them() {
    let agent = format!("bin/claude-agent-acp = {NODE_SCRIPT}");
    let found = locate(&[&agent, "nvm/bin/node = ELF", "nvm/lib/libnode.so.127 = ELF"]);
    assert!(found.ends_with("| bin/claude-agent-acp nvm/bin/node nvm/lib"), "{found}");
}

#[test]
fn a_virtualenvs_python_keeps_its_name_and_brings_its_packages() {
    let venv = ["nvm/pyvenv.cfg = ", "nvm/bin/claude-agent-acp -> usr/python", "usr/python = ELF"];
    assert_eq!(locate(&venv), "nvm/bin/claude-agent-acp | nvm usr/python");
}

#[test]
fn what_is_missing_is_named() {
    let agent = format!("bin/claude-agent-acp = {NODE_SCRIPT}");
    assert!(locate(&[]).ends_with("`npm install -g @agentclientprotocol/claude-agent-acp`"));
    assert!(locate(&["bin/claude-agent-acp -> gone"]).starts_with("claude-code is not installed"));
    assert!(locate(&[&agent]).contains("needs `node`, which is not installed"));
}

#[test]
fn relative_path_entries_are_ignored() {
    let find = |folder| Installed::find("shell", &["sh".into(), "-e".into()], &[folder]);
    let up = "../".repeat(std::env::current_dir().unwrap().components().count());
    let relative = Path::new(&up).join("bin");
    assert!(relative.join("sh").exists());
    assert!(find(relative).is_err());
    assert_eq!(find("/bin".into()).unwrap().argv[1], "-e");
}

#[test]
fn the_built_in_profiles_are_sound() {
    let names = Vec::from_iter(Profile::all_built_in().iter().map(|profile| &profile.name));
    assert_eq!(names, [DEFAULT_AGENT, "gemini", "codex", "kiro", "antigravity"]);
    for profile in Profile::all_built_in() {
        assert_eq!(profile.flaw(), None);
        let settings = &profile.vendor().unwrap().settings;
        assert!(settings.iter().all(|settings| profile.protected.contains(&settings.file)));
    }
    assert_eq!(Profile::built_in("unheard-of"), None);
}
