//! Builds the page, and lists its files for `include_bytes!`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const SOURCES: [&str; 6] =
    ["src", "index.html", "vite.config.ts", "package.json", "package-lock.json", ".npmrc"];

fn main() {
    if let Err(error) = build() {
        println!("cargo::error=cannot build the app's page: {error}");
        println!(
            "cargo::error=install Node 26 or later, or add --no-default-features to build the command line alone"
        );
    }
}

fn build() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let mut list = String::new();
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_APP").is_some() {
        for entry in fs::read_dir(build_page(&out)?)? {
            let entry = entry?;
            list += &format!("({:?}, include_bytes!({:?})),", entry.file_name(), entry.path());
        }
    }
    fs::write(out.join("page.rs"), format!("&[{list}]"))
}

/// Works on a copy, since a build may not write among its sources.
fn build_page(out: &Path) -> io::Result<PathBuf> {
    let (app, copy) = (Path::new("../../app"), out.join("app"));
    let lock = fs::read(app.join("package-lock.json"))?;
    let _ = fs::remove_dir_all(copy.join("src"));
    fs::create_dir_all(&copy)?;
    for name in SOURCES {
        println!("cargo::rerun-if-changed={}", app.join(name).display());
        run(Command::new("cp").arg("-R").arg(app.join(name)).arg(&copy))?;
    }
    let installed = copy.join("node_modules/installed");
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        run(Command::new("npm")
            .args(["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])
            .current_dir(&copy))?;
        fs::write(installed, lock)?;
    }
    run(Command::new("npm").args(["run", "build"]).current_dir(&copy))?;
    Ok(copy.join("dist"))
}

fn run(command: &mut Command) -> io::Result<()> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .map_err(|error| io::Error::other(format!("cannot run {name}: {error}")))?;
    let complaint =
        String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
    if output.status.success() {
        Ok(())
    } else {
        Err(io::Error::other(format!("{name} failed: {complaint}")))
    }
}
