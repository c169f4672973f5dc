//! Lists of effects, grouped by the reason that they wait.

use std::collections::BTreeMap;

use kule_engine::{Effect, Review, Subject, Verdict, escape};

use super::style::{self, BOLD, DIM};

pub struct Group<'a> {
    pub heading: String,
    pub effects: Vec<&'a Effect>,
}

/// What passes comes first, so that what needs the user ends up next to their prompt.
pub fn groups<'a>(
    review: &Review,
    effects: impl IntoIterator<Item = &'a Effect>,
) -> Vec<Group<'a>> {
    let mut groups: BTreeMap<(Verdict, &str), Vec<&Effect>> = BTreeMap::new();
    for effect in effects {
        let rule = effect.rules.first().filter(|_| effect.verdict != Verdict::Pass);
        groups.entry((effect.verdict, rule.map_or("", String::as_str))).or_default().push(effect);
    }
    let group = |((verdict, rule), effects): ((Verdict, &str), _)| {
        let title = match verdict {
            Verdict::Pass => "Passing",
            Verdict::Ask => "Waiting for you",
            Verdict::Deny => "Denied",
        };
        let reason =
            review.reason(rule).map(|reason| format!(": {}", escape(reason))).unwrap_or_default();
        Group { heading: format!("{BOLD}{title}{BOLD:#}{reason}"), effects }
    };
    groups.into_iter().map(group).collect()
}

/// However little room there is, a group lists this many.
const MIN_LISTED: usize = 5;

/// Lists about `room` effects, by cutting the longest groups. Also returns those that it listed.
pub fn list<'a>(
    review: &Review,
    effects: impl IntoIterator<Item = &'a Effect>,
    room: usize,
) -> (Vec<String>, Vec<&'a Effect>) {
    let (mut lines, mut listed) = (Vec::new(), Vec::new());
    let groups = groups(review, effects);
    let total =
        |most: usize| groups.iter().map(|group| most.min(group.effects.len())).sum::<usize>();
    let most = match total(room) <= room {
        true => room,
        false => (MIN_LISTED..room).rfind(|&most| total(most) <= room).unwrap_or(MIN_LISTED),
    };
    for Group { heading, mut effects } in groups {
        let more = effects.split_off(most.min(effects.len())).len();
        lines.push(heading);
        lines.extend(effects.iter().map(|effect| entry(effect, "  ")));
        lines.extend((more > 0).then(|| {
            format!("  {DIM}and {more} more; `kule status {}` lists them{DIM:#}", review.task.id)
        }));
        listed.extend(effects);
    }
    (lines, listed)
}

/// An effect's line, and its notes under it.
pub fn entry(effect: &Effect, indent: &str) -> String {
    let meaning = match &effect.subject {
        Subject::Git(git) if !git.meaning.is_empty() => format!(" {}", git.meaning),
        _ => String::new(),
    };
    let (verdict, rules) = (style::verdict(effect.verdict), escape(effect.rules.join(", ")));
    let notes: String =
        effect.notes.iter().map(|note| format!("\n{indent}{:16}{note}", "")).collect();
    format!(
        "{indent}{verdict}  {:8}  {effect}{meaning}  {DIM}({rules}){DIM:#}{notes}",
        effect.change()
    )
}
