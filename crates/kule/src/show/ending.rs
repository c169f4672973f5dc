//! What the sandbox has to say of a run that is over: its limits, and what it kept away.

use kule_engine::{InForce, KeptAway, Limits, Ran, Remedy, escape};

use super::style::{BOLD, DIM, few, size};

/// Without `in_full`, only what the user asked for.
pub fn sandbox(ran: &Ran, in_full: bool, has_failed: bool) -> String {
    let mut lines = Vec::new();
    if in_full && ran.in_force.limits != Limits::default() {
        lines.push(format!("{DIM}Limits: {}{DIM:#}", in_force(&ran.in_force)));
    }
    match &ran.kept_away {
        Some(groups) if groups.is_empty() => {
            lines.push("The sandbox kept no file from the run.".into())
        }
        Some(groups) => {
            lines.push(format!("{BOLD}The sandbox kept these from the run{BOLD:#}"));
            lines.extend(groups.iter().map(kept_away));
        }
        None if in_full && has_failed && ran.exceeded.is_none() => lines.push(format!(
            "{DIM}If it works outside, --explain lists what the sandbox kept from it.{DIM:#}"
        )),
        None => {}
    }
    lines.join("\n")
}

fn in_force(InForce { limits, cgroup }: &InForce) -> String {
    let by = if *cgroup { "cgroup v2" } else { "polled" };
    let parts = [
        limits.time.map(|_| format!("time {}", limits.time_text())),
        limits.memory.map(|bytes| format!("memory {} ({by})", size(bytes))),
        limits.processes.map(|most| format!("processes {most} ({by})")),
        limits.disk.map(|bytes| format!("disk growth {}", size(bytes))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn kept_away(KeptAway { paths, remedy }: &KeptAway) -> String {
    let remedy = match remedy {
        Remedy::Read(path) => {
            format!("`--read {path}` opens it; `kule tools add {path}` does so for good")
        }
        Remedy::Closed(why) => format!("closed, since {why}"),
    };
    format!("  {}\n    {}", few(paths.iter().map(escape)), escape(remedy))
}
