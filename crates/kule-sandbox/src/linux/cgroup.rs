//! A cgroup for one run, where the user has cgroup v2 delegated to them.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{AbsPath, Exceeded, Limits};

/// It is removed when this is dropped.
pub struct Cgroup(AbsPath);

const ROOT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "kule-run-";

impl Cgroup {
    /// `None` if the user has no place for one.
    pub fn create(limits: &Limits) -> Option<Self> {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let parent = delegated()?;
        remove_abandoned(&parent);
        let name = format!("{PREFIX}{}-{}", std::process::id(), RUNS.fetch_add(1, Relaxed));
        fs::create_dir(parent.join(&name)).ok()?;
        let cgroup = Self(parent.join(name));
        cgroup.hold_to(limits).ok().map(|()| cgroup)
    }

    pub fn path(&self) -> &AbsPath {
        &self.0
    }

    /// The limit at which the kernel has ended its processes, or refused them a fork.
    pub fn exceeded(&self) -> Option<Exceeded> {
        let has = |file, event| {
            read(&self.0, file)
                .lines()
                .any(|line| line.strip_prefix(event).is_some_and(|count| count != "0"))
        };
        has("memory.events", "oom ")
            .then_some(Exceeded::Memory)
            .or(has("pids.events", "max ").then_some(Exceeded::Processes))
    }

    fn hold_to(&self, limits: &Limits) -> io::Result<()> {
        let set = |file: &str, value: u64| fs::write(self.0.join(file), value.to_string());
        // One more, so that init sees the limit passed.
        set("pids.max", limits.processes + 1)?;
        let Some(memory) = limits.memory else { return Ok(()) };
        // A kernel without swap has no such file.
        let _ = set("memory.swap.max", 0);
        set("memory.max", memory).and_then(|()| set("memory.oom.group", 1))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

/// The nearest cgroup around this process that is the user's, and passes both controllers down.
fn delegated() -> Option<AbsPath> {
    let table = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = AbsPath::literal(ROOT).join(table.lines().find_map(|line| line.strip_prefix("0::"))?);
    let user = rustix::process::geteuid().as_raw();
    for cgroup in own.ancestors().take_while(|cgroup| cgroup.starts_with(ROOT)) {
        let passed = read(cgroup, "cgroup.subtree_control");
        let passes = |name| passed.split_whitespace().any(|controller| controller == name);
        if passes("memory") && passes("pids") {
            let is_users = cgroup.join("cgroup.procs").metadata().ok()?.uid() == user;
            return AbsPath::new(cgroup).filter(|_| is_users);
        } else if !["", "max"].contains(&read(cgroup, "memory.max").trim()) {
            // A run beside this cgroup would escape its limit.
            return None;
        }
    }
    None
}

/// Those of a Kule that was killed. The kernel keeps one that still has a process.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some((owner, _)) = name.strip_prefix(PREFIX).and_then(|rest| rest.split_once('-'))
            && !Path::new("/proc").join(owner).exists()
        {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

fn read(cgroup: &Path, file: &str) -> String {
    fs::read_to_string(cgroup.join(file)).unwrap_or_default()
}
