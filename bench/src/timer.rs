//! Running and timing commands in one tree, with a throwaway home for Kule.

use std::fmt;
use std::io::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wait4::Wait4;

/// Waits until Kule has no keeper and no sweeper.
pub const QUIET: &str = r#"for lock in "$KULE_HOME"/tasks/*/keeper.alive "$KULE_HOME/locks/sweeping"; do test ! -e "$lock" || flock "$lock" true; done"#;

pub struct Timer {
    pub tree: PathBuf,
    /// The value of `KULE_COPY`.
    pub backend: Option<&'static str>,
    kule: PathBuf,
    scratch: TempDir,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sample {
    pub time: Duration,
    /// The most memory in use, in MB.
    pub peak: u64,
}

impl Timer {
    /// Kule's home goes beside the tree, on the same disk.
    pub fn new(tree: &Path) -> Result<Self> {
        let tree = tree.canonicalize()?;
        let scratch = tempfile::tempdir_in(tree.parent().unwrap_or(&tree))?;
        let kule = std::env::current_exe()?.with_file_name("kule");
        Ok(Self { tree, backend: None, kule, scratch })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Runs a script that is not timed, and returns its output.
    pub fn sh(&self, script: &str) -> Result<String> {
        output(&format!("`{script}`"), &mut self.command(&["bash", "-ec", script]))
    }

    /// The median run of `argv`, with `prepare` run before each round.
    pub fn median(&self, rounds: usize, prepare: &str, argv: &[&str]) -> Result<Sample> {
        let round = |_| {
            if !prepare.is_empty() {
                self.sh(prepare)?;
            }
            self.once(argv)
        };
        (0..rounds).map(round).collect::<Result<_>>().map(median)
    }

    pub fn once(&self, argv: &[&str]) -> Result<Sample> {
        let (mut command, said) = (self.command(argv), self.scratch().join("stderr"));
        let _ = std::fs::remove_file(&said);
        command.stdout(Stdio::null()).stderr(std::fs::File::create(&said)?);
        let start = Instant::now();
        let ended = command.spawn()?.wait4()?;
        let sample = Sample { time: start.elapsed(), peak: ended.rusage.maxrss / 1_000_000 };
        if !ended.status.success() {
            let said = std::fs::read_to_string(said)?;
            return Err(Error::other(format!("`{}` failed: {said:.400}", argv.join(" "))));
        }
        Ok(sample)
    }

    /// The space that Kule's home takes, in MB.
    pub fn disk(&self) -> Result<f64> {
        let kilobytes = self.sh(&format!(r#"{QUIET}; du -sk "$KULE_HOME" | cut -f1"#))?;
        Ok(kilobytes.trim().parse::<f64>().map_err(Error::other)? / 1000.0)
    }

    pub fn forget_home(&self) -> Result<()> {
        self.sh(&format!(r#"{QUIET}; rm -rf "$KULE_HOME"; sync"#)).map(drop)
    }

    pub fn command(&self, argv: &[&str]) -> Command {
        let mut command =
            Command::new(if argv[0] == "kule" { self.kule.as_os_str() } else { argv[0].as_ref() });
        command.args(&argv[1..]).current_dir(&self.tree).stdin(Stdio::null());
        command
            .env("KULE", &self.kule)
            .env("KULE_HOME", self.scratch().join("home"))
            .env("SCRATCH", self.scratch())
            .envs(self.backend.map(|backend| ("KULE_COPY", backend)))
            .envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"].map(|name| (name, "bench")))
            .envs(
                ["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"].map(|name| (name, "bench@localhost")),
            );
        command
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let _ = self.forget_home();
    }
}

pub fn median(mut samples: Vec<Sample>) -> Sample {
    samples.sort();
    samples[samples.len() / 2]
}

pub fn output(name: &str, command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::other(format!("{name} failed, {}: {}", output.status, said.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Where a peer is, if it is installed.
pub fn installed(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

impl Sample {
    pub fn over(self, baseline: Self) -> f64 {
        self.time.div_duration_f64(baseline.time)
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.time.as_secs_f64() * 1000.0 {
            ms @ ..20.0 => write!(out, "{ms:.1} ms"),
            ms @ ..1000.0 => write!(out, "{ms:.0} ms"),
            ms => write!(out, "{:.1} s", ms / 1000.0),
        }
    }
}
