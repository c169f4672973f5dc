//! What the tools tell a model.

use kule_engine::{
    CheckState, Checked, Engine, Outcome, Result, Task, Verdict, Verification, checks, count,
};
use kule_mcp::hatch::Reply;

use crate::done::for_model;

const MAX_EFFECTS: usize = 100;
const MAX_HOSTS: usize = 20;

pub fn checks(verification: Option<Verification>) -> Reply {
    let Verification { results, is_stale } = verification.ok_or("The user cancelled it.")?;
    if results.is_empty() {
        return Ok("Nothing ran: the project has no such check. If you know a command for it, run that yourself.".into());
    }
    let entries =
        results.iter().map(|checked| format!("{} {}", state(checked), for_model(checked)));
    let stale =
        is_stale.then(|| "Files changed while it ran, so this may be out of date.".to_owned());
    Ok(entries.chain(stale).collect::<Vec<_>>().join("\n\n"))
}

/// Nothing in it counts as shown to the user.
pub fn status(engine: &Engine, task: &Task) -> Result<String> {
    let review = engine.review(task)?;
    let mut effects = Vec::from_iter(&review.effects);
    effects.sort_by_key(|effect| std::cmp::Reverse(effect.verdict));
    let mut lines = vec![format!(
        "{}. `pass` needs no approval, `ask` needs the user's, and `deny` never reaches their folder.",
        count(effects.len(), "change")
    )];
    for effect in effects.iter().take(MAX_EFFECTS) {
        let reason = effect
            .rules
            .first()
            .filter(|_| effect.verdict != Verdict::Pass)
            .and_then(|rule| review.reason(rule));
        lines.push(format!(
            "{} {} {effect}{}",
            effect.verdict,
            effect.change(),
            reason.map(|reason| format!(": {reason}")).unwrap_or_default()
        ));
    }
    lines.extend(
        effects.len().checked_sub(MAX_EFFECTS + 1).map(|more| format!("and {} more", more + 1)),
    );
    let connections = engine.connections(task)?;
    let refused = connections
        .iter()
        .map(|tally| &tally.sum)
        .filter(|sum| sum.outcome != Outcome::Passed && sum.rule != checks::NEWS);
    lines.extend(refused.take(MAX_HOSTS).map(|sum| {
        let target = sum.target();
        match sum.outcome {
            Outcome::Failed => format!("Could not reach {target}: {}", sum.detail.as_deref().unwrap_or_default()),
            _ if sum.asks => format!("Refused {target}: it needs the user's approval, which `kule rules allow {target}` gives."),
            _ => format!("Refused {target}, by the rule {}.", sum.rule),
        }
    }));
    let Verification { results, is_stale } = engine.verification(&review)?;
    let when = if is_stale { ", before the last changes" } else { "" };
    lines
        .extend(results.iter().map(|checked| format!("{} {}{when}", state(checked), checked.name)));
    Ok(lines.join("\n"))
}

fn state(checked: &Checked) -> &'static str {
    match checked.state {
        CheckState::Passed => "PASSED",
        CheckState::Failed => "FAILED",
        CheckState::FailedBefore => "FAILED, as it does without your changes:",
    }
}
