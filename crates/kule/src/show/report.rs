//! The state of a task, as `status` gives it and as a run ends.

use kule_engine::{
    Clashing, Effect, Outcome, Outlook, Review, Tally, Verdict, checks, count, escape, path_text,
};
use serde_json::{Value, json};

use super::receipt::paths;
use super::style::{self, BOLD, DIM, RED, YELLOW, few};
use super::{bulk, effects};

pub struct Report<'a> {
    pub review: &'a Review,
    pub outlook: &'a Outlook,
    pub connections: &'a [Tally],
    pub with_next_move: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Whole,
    /// A large new folder takes one line.
    Folded,
    /// Folded, and then cut, so that a command's own output stays on the screen.
    Short,
}

const MAX_HOSTS: usize = 20;
/// The effects, and the conflicts, that a short report has room for.
const ROOM: usize = 25;

impl<'a> Report<'a> {
    pub fn json(&self) -> Value {
        let Self { review, outlook, connections, .. } = self;
        let shared = outlook
            .shared
            .iter()
            .map(|(task, both)| json!({"task": task.id, "paths": paths(both)}));
        json!({
            "task": review.task.id,
            "name": review.task.name,
            "workspace": path_text(review.workspace()),
            "digest": review.digest(),
            "verdict": review.verdict(),
            "effects": review.effects,
            "ignored": paths(review.ignored().iter().map(|ignored| &ignored.path)),
            "conflicts": outlook.conflicts,
            "merged": paths(&outlook.merged),
            "shared": Vec::from_iter(shared),
            "checks": outlook.checks,
            "network": connections,
            "home": paths(&outlook.home),
        })
    }

    /// Also returns the effects that it listed.
    pub fn text(&self, length: Length) -> (String, Vec<&'a Effect>) {
        let Self { review, outlook, .. } = self;
        let most = if length == Length::Short { ROOM } else { usize::MAX };
        let (bulks, rest) = match length {
            Length::Whole => (Vec::new(), review.effects.iter().collect()),
            Length::Folded | Length::Short => bulk::fold(review),
        };
        let (effects, listed) = effects::list(review, rest, most);
        let changes = if review.effects.is_empty() {
            "no changes".to_owned()
        } else {
            count(review.effects.len(), "change")
        };
        let mut lines =
            [vec![format!("{BOLD}task {}{BOLD:#}: {changes}", review.task)], effects].concat();
        lines.extend(bulk::lines(review, &bulks));
        let mut ignored = review.ignored().to_vec();
        ignored.retain(|ignored| !bulks.iter().any(|bulk| ignored.path.starts_with(bulk.path)));
        if !ignored.is_empty() {
            lines.push(format!(
                "{DIM}Ignored, and left in the task: {}{DIM:#}",
                style::ignored(&ignored)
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
        // Once all is committed, the results are of work that has left the task.
        if !(review.effects.is_empty() && outlook.checks.is_stale) {
            lines.extend(super::checks::lines(&outlook.checks, false));
        }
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
            _ if self.outlook.conflicts.iter().any(Clashing::is_of_whole_folder) => {
                return Some(format!(
                    "put the folder back, or where it is now: kule diff {id} | git apply"
                ));
            }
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
