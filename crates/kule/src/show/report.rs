//! The state of a task, as `status` gives it and as a run ends.

use kule_engine::{
    Effect, Outcome, Outlook, Review, Tally, Verdict, checks, count, escape, path_text,
};
use serde_json::{Value, json};

use super::effects;
use super::style::{self, BOLD, DIM, RED, YELLOW, few};

pub struct Report<'a> {
    pub review: &'a Review,
    pub outlook: &'a Outlook,
    pub connections: &'a [Tally],
    pub with_next_move: bool,
}

const MAX_HOSTS: usize = 20;

impl<'a> Report<'a> {
    pub fn json(&self) -> Value {
        let Self { review, outlook, connections, .. } = self;
        let paths = |paths: &[kule_engine::TreePath]| {
            paths.iter().map(|path| path_text(path.as_path())).collect::<Vec<_>>()
        };
        json!({
            "task": review.task.id,
            "name": review.task.name,
            "workspace": path_text(review.workspace()),
            "digest": review.digest(),
            "verdict": review.verdict(),
            "effects": review.effects,
            "ignored": review.ignored().iter().map(|ignored| path_text(ignored.path.as_path())).collect::<Vec<_>>(),
            "conflicts": outlook.conflicts,
            "merged": paths(&outlook.merged),
            "shared": outlook.shared.iter().map(|(task, shared)| json!({"task": task.id, "paths": paths(shared)})).collect::<Vec<_>>(),
            "checks": outlook.checks,
            "network": connections,
            "home": paths(&outlook.home),
        })
    }

    /// Lists up to `most` effects of each group. Also returns those that it listed.
    pub fn text(&self, most: usize) -> (String, Vec<&'a Effect>) {
        let Self { review, outlook, .. } = self;
        let (effects, listed) = effects::list(review, &review.effects, most);
        let changes = if review.effects.is_empty() {
            "no changes".to_owned()
        } else {
            count(review.effects.len(), "change")
        };
        let mut lines =
            [vec![format!("{BOLD}task {}{BOLD:#}: {changes}", review.task)], effects].concat();
        if !review.ignored().is_empty() {
            lines.push(format!(
                "{DIM}Ignored, and left in the task: {}{DIM:#}",
                style::ignored(review.ignored())
            ));
        }
        if !outlook.merged.is_empty() {
            lines.push(format!(
                "{YELLOW}Changed in your folder too{YELLOW:#}, and will be merged: {}",
                few(&outlook.merged)
            ));
        }
        lines.extend(outlook.shared.iter().map(|(task, paths)| {
            format!("{YELLOW}Changed in task {task} too{YELLOW:#}: {}", few(paths))
        }));
        lines.extend(
            outlook
                .conflicts
                .iter()
                .take(most)
                .map(|conflict| format!("{RED}Conflict{RED:#}: {conflict}")),
        );
        if !outlook.home.is_empty() {
            lines.push(format!(
                "Changed in its home: {}; `kule home status {}` reviews them",
                few(outlook.home.iter().map(|path| format!("~/{path}"))),
                review.task.id
            ));
        }
        lines.extend(super::checks::lines(&outlook.checks, false));
        lines.extend(self.network());
        lines.extend(self.next_move().map(|next| format!("{DIM}next:{DIM:#} {next}")));
        (lines.join("\n"), listed)
    }

    fn network(&self) -> Vec<String> {
        let connections = self.connections.iter().filter(|tally| tally.sum.rule != checks::NEWS);
        let (passed, others): (Vec<&Tally>, Vec<_>) =
            connections.partition(|tally| tally.sum.outcome == Outcome::Passed);
        let target = |tally: &Tally| escape(tally.sum.target());
        let mut lines = Vec::from_iter((!passed.is_empty()).then(|| {
            format!("{DIM}Connected to {}{DIM:#}", few(passed.iter().map(|tally| target(tally))))
        }));
        for tally in others.iter().take(MAX_HOSTS) {
            let (target, times) = (
                target(tally),
                if tally.count > 1 { format!(", {} times", tally.count) } else { String::new() },
            );
            lines.push(match (tally.sum.outcome, &*tally.sum.rule) {
                (Outcome::Failed, _) => format!(
                    "{YELLOW}Could not reach{YELLOW:#} {target}{times}: {}",
                    escape(tally.sum.detail.as_deref().unwrap_or_default())
                ),
                (_, rule) => {
                    let remedy = match rule {
                        _ if tally.sum.asks => format!("; `kule rules allow {target}` opens it"),
                        checks::PRIVATE_ADDRESS => {
                            format!("; `kule rules allow {target} --private` opens it")
                        }
                        checks::REFUSED | checks::DOWNLOADS_ONLY => {
                            format!("; `kule rules allow {target}` opens it to all requests")
                        }
                        _ => String::new(),
                    };
                    format!("{RED}Refused{RED:#} {target}{times} ({}){remedy}", escape(rule))
                }
            });
        }
        lines.extend((others.len() > MAX_HOSTS).then(|| {
            format!(
                "{DIM}and {} more; `kule log {}` lists them{DIM:#}",
                others.len() - MAX_HOSTS,
                self.review.task.id
            )
        }));
        lines
    }

    fn next_move(&self) -> Option<String> {
        let (id, effects) = (&self.review.task.id, &self.review.effects);
        let then = match self.review.verdict() {
            _ if effects.is_empty() || !self.with_next_move => return None,
            _ if self
                .outlook
                .conflicts
                .iter()
                .any(|conflict| conflict.why.is_some() && !conflict.is_marked()) =>
            {
                return Some(format!("kule commit {id} says what to do about the conflict"));
            }
            _ if self.outlook.conflicts.iter().any(|conflict| !conflict.is_marked()) => {
                return Some(format!("kule sync {id}"));
            }
            _ if !self.outlook.conflicts.is_empty() => {
                return Some(format!("resolve the markers in the task, then kule commit {id}"));
            }
            _ if effects.iter().all(|effect| effect.verdict == Verdict::Deny) => {
                format!("kule rollback {id}")
            }
            Verdict::Pass => format!("kule commit {id}"),
            Verdict::Ask | Verdict::Deny => format!("kule commit {id} --approve"),
        };
        Some(format!("kule diff {id}, then {then}"))
    }
}
