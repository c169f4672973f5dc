//! Times the `kule` command beside its baselines. `docs/performance.md` says how to run it.

#![allow(clippy::print_stdout)]

mod conversation;
mod network;
mod timer;

use std::io::{Error, Result};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::timer::Timer;

const FORGET_HOME: &str = r#"test ! -e "$KULE_HOME" || { flock "$KULE_HOME/locks/sweeping" chmod -R u+rwX "$KULE_HOME"; rm -rf "$KULE_HOME"; }; sync"#;
const KEEPER_LEAVES: &str =
    r#"for lock in "$KULE_HOME"/tasks/*/keeper.alive; do flock "$lock" true; done"#;
const SANDBOX: [&str; 11] = [
    "bwrap",
    "--unshare-all",
    "--ro-bind",
    "/",
    "/",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
    "--",
    "true",
];

fn main() -> Result<()> {
    let kule = std::env::current_exe()?.with_file_name("kule");
    match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [flag] if flag == "--network" => network::table(&kule, tempfile::tempdir()?.path()),
        [flag] if flag == "--conversation" => {
            conversation::table(&kule, tempfile::tempdir()?.path())
        }
        [flag, _script] if flag == "--agent" => conversation::agent(),
        [flag, name, port] if flag == "--load" => {
            network::load::client(&name.to_string_lossy(), &port.to_string_lossy())
        }
        [folder, dashes, script] if dashes == "--" => {
            build(kule, folder.as_ref(), &script.to_string_lossy())
        }
        [tree] => everything(kule, tree.as_ref()),
        _ => Err(Error::other(
            "usage: kule-bench GIT-WORK-TREE | --network | --conversation | FOLDER -- SCRIPT",
        )),
    }
}

fn everything(kule: PathBuf, tree: &Path) -> Result<()> {
    let tree = std::fs::canonicalize(tree)?;
    let scratch = tempfile::tempdir_in(tree.parent().unwrap_or(&tree))?;
    let timer = Timer { kule, tree, scratch: scratch.path().into() };
    if !timer.sh("git status --porcelain")?.is_empty() {
        return Err(Error::other(
            "the benchmark commits to the tree and undoes that, so the tree must be clean",
        ));
    }
    let git_status = timer.median(15, "", &["git", "status"])?;
    println!("| Operation | Kule | Baseline | Ratio | Target |\n|---|---|---|---|---|");
    new(&timer, git_status)?;
    exec(&timer, git_status)?;
    review(&timer, git_status)?;
    memory(&timer)?;
    timer.sh(FORGET_HOME)?;
    println!();
    conversation::table(&timer.kule, tempfile::tempdir_in(&timer.scratch)?.path())?;
    println!();
    network::table(&timer.kule, tempfile::tempdir_in(&timer.scratch)?.path())
}

/// A script of the user's, outside and in a task by turns, so that both meet the same noise.
fn build(kule: PathBuf, folder: &Path, script: &str) -> Result<()> {
    let tree = std::fs::canonicalize(folder)?;
    let scratch = tempfile::tempdir_in(tree.parent().unwrap_or(&tree))?;
    let timer = Timer { kule, tree, scratch: scratch.path().into() };
    timer.sh(r#""$KULE" new"#)?;
    let ways = [&["sh", "-ec", script][..], &["kule", "exec", "-c", "--", "sh", "-ec", script]];
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..5 {
        for (argv, times) in ways.iter().zip(&mut times) {
            times.push(timer.median(1, "sync", argv)?);
            times.sort();
        }
    }
    row(&format!("`{script}`"), times[1][2], ("outside", times[0][2]), 1.05);
    timer.sh(&format!("{KEEPER_LEAVES}; {FORGET_HOME}")).map(drop)
}

fn row(operation: &str, time: Duration, (baseline, its_time): (&str, Duration), target: f64) {
    let shown = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1000.0);
    println!(
        "| {operation} | {} | `{baseline}` {} | {:.2}x | {target}x |",
        shown(time),
        shown(its_time),
        time.div_duration_f64(its_time)
    );
}

fn new(timer: &Timer, git_status: Duration) -> Result<()> {
    let copy = timer.scratch.join("copy");
    let cp = timer.median(
        3,
        r#"rm -rf "$SCRATCH/copy"; sync"#,
        &["cp", "-a", ".", &copy.to_string_lossy()],
    )?;
    timer.sh(r#"rm -rf "$SCRATCH/copy""#)?;
    row("First `new`", timer.median(3, FORGET_HOME, &["kule", "new"])?, ("cp -a", cp), 0.6);
    timer.sh("sync")?;
    row("Later `new`", timer.median(15, "", &["kule", "new"])?, ("git status", git_status), 1.0);
    Ok(())
}

fn exec(timer: &Timer, git_status: Duration) -> Result<()> {
    timer.sh(r#""$KULE" new --name idle; "$KULE" exec -q idle -- true"#)?;
    let exec = ["kule", "exec", "idle", "--", "true"];
    let bwrap = ("bwrap true", timer.median(51, "", &SANDBOX)?);
    row("`exec -- true`, keeper cold", timer.median(9, KEEPER_LEAVES, &exec)?, bwrap, 4.0);
    row("`exec -- true`, keeper warm", timer.median(51, "", &exec)?, bwrap, 2.0);
    let fresh = r#""$KULE" rm --force fresh 2> /dev/null || true; "$KULE" new --name fresh"#;
    row(
        "First `git status` in a task",
        timer.median(5, fresh, &["kule", "exec", "-q", "fresh", "--", "git", "status"])?,
        ("git status", git_status),
        2.5,
    );
    Ok(())
}

fn review(timer: &Timer, git_status: Duration) -> Result<()> {
    let git = ("git status", git_status);
    // Each edit is new, so no content is stored already.
    let edit = |files: usize| {
        let spread = format!(
            "git ls-files '*.c' '*.rs' '*.js' '*.py' '*.go' | shuf -n {files} --random-source=.git/index"
        );
        format!(
            r#"{spread} | "$KULE" exec -q edits -- sh -c 'now=$(date +%s%N); while read -r file; do echo "// $now" >> "$file"; done'"#
        )
    };
    timer.sh(&format!(r#""$KULE" new --name edits; {}; "$KULE" status edits"#, edit(10)))?;
    row("`status`, 10 files", timer.median(31, "", &["kule", "status", "edits"])?, git, 0.1);
    let step = ["kule", "exec", "-q", "edits", "--", "sh", "-c", "echo $$ >> step.txt"];
    row("A step, with the `exec` that makes it", timer.median(31, "", &step)?, git, 0.1);

    let (commit, undo) = (
        r#""$KULE" status edits; "$KULE" commit edits --approve"#,
        r#""$KULE" undo 2> /dev/null || true"#,
    );
    for (files, rounds, target) in [(10, 11, 0.5), (1000, 5, 3.0)] {
        let pending = format!(
            r#"{undo}; "$KULE" rollback edits; {}; "$KULE" status edits; sync"#,
            edit(files)
        );
        row(
            &format!("`commit`, {files} files"),
            timer.median(rounds, &pending, &["kule", "commit", "edits", "--approve"])?,
            git,
            target,
        );
        row(
            &format!("`undo`, {files} files"),
            timer.median(rounds, &format!("{pending}; {commit}"), &["kule", "undo"])?,
            git,
            target,
        );
    }
    Ok(())
}

fn memory(timer: &Timer) -> Result<()> {
    println!(
        "\n| Peak memory | |\n|---|---|\n| Later `new` | {} MB |",
        timer.peak_memory(r#""$KULE" new"#)?
    );
    // The file gets a small workspace of its own, since it is written in full several times.
    let big = Timer {
        kule: timer.kule.clone(),
        tree: timer.scratch.join("big"),
        scratch: timer.scratch.clone(),
    };
    timer.sh(r#"mkdir "$SCRATCH/big"; yes old | head -c 4G > "$SCRATCH/big/film.mp4""#)?;
    for (operation, command) in [
        ("exec", "exec -q -- sh -c 'echo new >> film.mp4'"),
        ("commit", "commit"),
        ("undo", "undo"),
    ] {
        println!(
            "| `{operation}` of a 4 GB file | {} MB |",
            big.peak_memory(&format!(r#""$KULE" {command}"#))?
        );
    }
    Ok(())
}
