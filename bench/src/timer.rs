//! Running and timing commands in one tree, with a throwaway home for Kule.

use std::io::{Error, Result};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub struct Timer {
    pub kule: PathBuf,
    pub tree: PathBuf,
    pub scratch: PathBuf,
}

impl Timer {
    /// Runs a script that is not timed, and returns its output.
    pub fn sh(&self, script: &str) -> Result<String> {
        let output = self.command(&["bash", "-ec", script]).stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Err(Error::other(format!("`{script}` failed")));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The median time of `argv`, with `prepare` run before each round.
    pub fn median(&self, rounds: usize, prepare: &str, argv: &[&str]) -> Result<Duration> {
        let mut times =
            (0..rounds).map(|_| self.once(prepare, argv)).collect::<Result<Vec<_>>>()?;
        times.sort();
        Ok(times[rounds / 2])
    }

    fn once(&self, prepare: &str, argv: &[&str]) -> Result<Duration> {
        if !prepare.is_empty() {
            self.sh(prepare)?;
        }
        let mut command = self.command(argv);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let start = Instant::now();
        match command.status()? {
            status if status.success() => Ok(start.elapsed()),
            status => Err(Error::other(format!("`{}` failed: {status}", argv.join(" ")))),
        }
    }

    /// The most memory that a command used, in MB.
    pub fn peak_memory(&self, command: &str) -> Result<u64> {
        let kilobytes = self.sh(&format!(
            "/usr/bin/time -f %M -o \"$SCRATCH/peak\" {command} > /dev/null; cat \"$SCRATCH/peak\""
        ))?;
        Ok(kilobytes.trim().parse::<u64>().map_err(Error::other)? / 1000)
    }

    pub fn command(&self, argv: &[&str]) -> Command {
        let mut command =
            Command::new(if argv[0] == "kule" { self.kule.as_os_str() } else { argv[0].as_ref() });
        command.args(&argv[1..]).current_dir(&self.tree).stdin(Stdio::null());
        command
            .env("KULE", &self.kule)
            .env("KULE_HOME", self.scratch.join("home"))
            .env("SCRATCH", &self.scratch);
        command
    }
}
