//! The results of a task's checks.

use kule_engine::{CheckState, Checked, Verification};

use super::style::{BOLD, DIM, GREEN, RED, YELLOW};

pub fn starting(name: &str) -> String {
    format!("{DIM}checking {name}{DIM:#}")
}

pub fn lines(Verification { results, is_stale }: &Verification, with_output: bool) -> Vec<String> {
    let stale =
        if *is_stale { ", stale: the copy has changed since; `kule verify` runs them" } else { "" };
    let mut lines =
        Vec::from_iter((!results.is_empty()).then(|| format!("{BOLD}Checks{BOLD:#}{stale}")));
    for Checked { name, state, summary, output, .. } in results {
        let (style, word, more) = match state {
            CheckState::Passed => (GREEN, "pass", ""),
            CheckState::Failed => (RED, "fail", ""),
            CheckState::FailedBefore => {
                (YELLOW, "fail", ", and it fails without the task's changes too")
            }
        };
        let summary =
            if summary.is_empty() { String::new() } else { format!("  ({summary}{more})") };
        lines.push(format!("  {style}{word}{style:#}  {name}{summary}"));
        lines.extend(output.iter().filter(|_| with_output).map(|line| format!("        {line}")));
    }
    lines
}
