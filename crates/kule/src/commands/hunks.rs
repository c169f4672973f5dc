//! Choosing what to commit, hunk by hunk.

use std::collections::BTreeMap;

use kule_engine::{Choice, Effect, Pick, Result, Review, Subject, Verdict};

use crate::console;
use crate::show::{diff, effects};

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Yes,
    No,
    /// Yes, and to the rest of this file.
    All,
    /// No, and to the rest of this file.
    None,
    Quit,
}

const KEYS: &str = "\
y: yes   n: no   a: this and the rest of the file
d: none of the rest of the file   q: commit what is chosen so far";

/// Asks about each of the choice's effects that is not denied.
pub fn pick(review: &Review, choice: &Choice) -> Result<BTreeMap<usize, Pick>> {
    let mut picks = BTreeMap::new();
    let mut offered: Vec<usize> = choice
        .picks
        .keys()
        .copied()
        .filter(|&number| review.effects[number].verdict != Verdict::Deny)
        .collect();
    let git: Vec<usize> = offered
        .extract_if(.., |number| matches!(review.effects[*number].subject, Subject::Git(_)))
        .collect();
    for number in offered {
        let (pick, last) = pick_in(review, &review.effects[number])?;
        picks.extend(pick.map(|pick| (number, pick)));
        if last == Answer::Quit {
            return Ok(picks);
        }
    }
    if !git.is_empty() {
        git.iter().try_for_each(|&number| {
            diff::effect(review, &review.effects[number], false).map(console::tell)
        })?;
        if matches!(ask("these git changes"), Answer::Yes | Answer::All) {
            picks.extend(git.into_iter().map(|number| (number, Pick::Whole)));
        }
    }
    Ok(picks)
}

fn pick_in(review: &Review, effect: &Effect) -> Result<(Option<Pick>, Answer)> {
    let divisible = effect.difference().filter(|difference| difference.is_edit_of_file());
    let texts = divisible.map(|difference| review.texts(difference)).transpose()?.flatten();
    let Some((old, new, hunks)) = texts
        .as_ref()
        .map(|(old, new)| (old, new, old.hunks(new)))
        .filter(|(.., hunks)| !hunks.is_empty())
    else {
        console::tell(diff::effect(review, effect, false)?);
        let answer = ask("this change");
        return Ok((matches!(answer, Answer::Yes | Answer::All).then_some(Pick::Whole), answer));
    };
    console::tell(effects::entry(effect, ""));
    let (mut taken, mut last) = (Vec::new(), Answer::No);
    for (number, hunk) in hunks.iter().enumerate() {
        if matches!(last, Answer::Yes | Answer::No) {
            console::tell(diff::hunk(hunk, old.is_all_crlf() && new.is_all_crlf()));
            last = ask(&format!("hunk {} of {}", number + 1, hunks.len()));
        }
        taken.extend(matches!(last, Answer::Yes | Answer::All).then_some(number));
    }
    let pick = match taken.len() {
        0 => None,
        all if all == hunks.len() => Some(Pick::Whole),
        _ => Some(Pick::Hunks(taken)),
    };
    Ok((pick, last))
}

fn ask(what: &str) -> Answer {
    loop {
        return match console::ask(&format!("Commit {what}? [y,n,a,d,q,?]")).as_deref() {
            Some("y" | "yes") => Answer::Yes,
            Some("n" | "no") => Answer::No,
            Some("a") => Answer::All,
            Some("d") => Answer::None,
            Some("q") | None => Answer::Quit,
            Some(_) => {
                console::tell(KEYS);
                continue;
            }
        };
    }
}
