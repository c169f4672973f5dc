//! The operations that have a target, on the Linux tree, beside their baselines and peers.

use std::io::Result;

use crate::timer::{QUIET, Sample, Timer, installed, median};

type Named<'a> = (&'a str, Sample);

const BUBBLEWRAP: &str = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev -- true";
const SANDBOXES: [&str; 2] = ["codex sandbox -- true", "srt true"];
const HEADING: &str = "| Operation | Kule | Memory | Baseline | Ratio | Target | Peers |\n|---|---|---|---|---|---|---|";
const BUILD: &str =
    "for round in 1 2 3 4; do make -sB -C tools/lib/subcmd; done; make -sC tools/lib/subcmd clean";

pub fn tables(timer: &Timer) -> Result<()> {
    let git = ("git status", timer.median(15, "", &["git", "status"])?);
    println!("{HEADING}");
    new(timer, git)?;
    exec(timer, git)?;
    review(timer, git)?;
    build_row(timer, "A build with `make`", BUILD)?;
    println!("\n| Size | | Target |\n|---|---|---|");
    timer.once(&["kule", "new"])?;
    let before = timer.disk()?;
    timer.once(&["kule", "new"])?;
    println!("| Disk for a later task | {:.2} MB | 1 MB |", timer.disk()? - before);
    println!("| An idle keeper, both processes | {} MB | 15 MB |\n", idle_keeper(timer)?);
    Ok(())
}

pub fn build(timer: &Timer, script: &str) -> Result<()> {
    println!("{HEADING}");
    build_row(timer, &format!("`{script}`"), script)
}

fn row(
    operation: &str,
    own: Sample,
    (name, baseline): Named<'_>,
    target: f64,
    peers: &[Named<'_>],
) {
    let peer = |(name, peer): &Named<'_>| format!("`{name}` {:.1}x", peer.over(baseline));
    println!(
        "| {operation} | {own} | {} MB | `{name}` {baseline} | {:.2}x | {target}x | {} |",
        own.peak,
        own.over(baseline),
        peers.iter().map(peer).collect::<Vec<_>>().join(", ")
    );
}

/// Runs two commands by turns, so that both meet the same noise.
fn by_turns(
    timer: &Timer,
    rounds: usize,
    prepare: &str,
    pair: [&[&str]; 2],
) -> Result<[Sample; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        for (argv, samples) in pair.iter().zip(&mut samples) {
            samples.push(timer.median(1, prepare, argv)?);
        }
    }
    Ok(samples.map(median))
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn new(timer: &Timer, git: Named<'_>) -> Result<()> {
    let copy = timer.scratch().join("copy").display().to_string();
    let afresh =
        format!(r#"{QUIET}; rm -rf "$SCRATCH/copy" "$KULE_HOME"; git worktree prune; sync"#);
    let worktree = timer.median(3, &afresh, &["git", "worktree", "add", "--detach", &copy])?;
    let worktree = [("git worktree add", worktree)];
    let [cp, first] = by_turns(timer, 3, &afresh, [&["cp", "-a", ".", &copy], &["kule", "new"]])?;
    row("First `new`", first, ("cp -a", cp), 0.6, &worktree);
    timer.sh("sync")?;
    row("Later `new`", timer.median(15, "", &["kule", "new"])?, git, 1.0, &worktree);
    Ok(())
}

fn exec(timer: &Timer, git: Named<'_>) -> Result<()> {
    timer.sh(r#""$KULE" new --name idle; "$KULE" exec -q idle -- true"#)?;
    let mut peers = Vec::new();
    for line in SANDBOXES.into_iter().filter(|line| installed(words(line)[0]).is_some()) {
        peers.push((line, timer.median(11, "", &words(line))?));
    }
    let exec = words("kule exec idle -- true");
    let [bwrap, warm] = by_turns(timer, 101, "", [&words(BUBBLEWRAP), &exec])?;
    let bwrap = ("bwrap true", bwrap);
    row("`exec -- true`, keeper cold", timer.median(9, QUIET, &exec)?, bwrap, 4.0, &peers);
    row("`exec -- true`, keeper warm", warm, bwrap, 2.0, &peers);
    let fresh = format!(r#""$KULE" rm --force fresh || true; {QUIET}; "$KULE" new --name fresh"#);
    let first = timer.median(5, &fresh, &words("kule exec -q fresh -- git status"))?;
    row("First `git status` in a task", first, git, 2.5, &[]);
    Ok(())
}

fn review(timer: &Timer, git: Named<'_>) -> Result<()> {
    // Each edit is new, so no content is stored already.
    let edit = |files: usize| {
        let spread = format!("git ls-files '*.c' | shuf -n {files} --random-source=.git/index");
        format!(
            r#"{spread} | "$KULE" exec -q edits -- sh -c 'now=$(date +%s%N); while read -r file; do echo "// $now" >> "$file"; done'"#
        )
    };
    timer.sh(&format!(r#""$KULE" new --name edits; {}; "$KULE" status edits"#, edit(10)))?;
    row("`status`, 10 files", timer.median(31, "", &words("kule status edits"))?, git, 0.1, &[]);
    let step = ["kule", "exec", "-q", "edits", "--", "sh", "-c", "echo $$ >> step.txt"];
    row("A step, with the `exec` that makes it", timer.median(31, "", &step)?, git, 0.1, &[]);

    for (files, rounds, target) in [(10, 11, 0.5), (1000, 5, 3.0)] {
        let pending =
            format!(r#""$KULE" rollback edits; {}; "$KULE" status edits; sync"#, edit(files));
        let (mut commits, mut undos) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            commits.push(timer.median(1, &pending, &words("kule commit edits --approve"))?);
            undos.push(timer.once(&["kule", "undo"])?);
        }
        row(&format!("`commit`, {files} files"), median(commits), git, target, &[]);
        row(&format!("`undo`, {files} files"), median(undos), git, target, &[]);
    }
    Ok(())
}

fn build_row(timer: &Timer, name: &str, script: &str) -> Result<()> {
    timer.sh(r#""$KULE" new --name build"#)?;
    let inside = ["kule", "exec", "build", "--", "sh", "-ec", script];
    let [outside, inside] = by_turns(timer, 5, "sync", [&["sh", "-ec", script], &inside])?;
    row(name, inside, ("outside", outside), 1.05, &[]);
    Ok(())
}

/// The resident memory of the keeper and its holder. No other task of the user's may be live.
fn idle_keeper(timer: &Timer) -> Result<u64> {
    let script = format!(
        r#"{QUIET}; "$KULE" exec -q idle -- true; sleep 0.5
        for process in $(pgrep -u "$(id -u)" -f '^kule __keeper'); do grep ^VmRSS "/proc/$process/status"; done"#
    );
    let sizes = timer.sh(&script)?;
    Ok(sizes.split_whitespace().filter_map(|word| word.parse::<u64>().ok()).sum::<u64>() / 1000)
}
