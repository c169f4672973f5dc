//! A diff for people to read.

use anstyle::Style;
use kule_engine::{Difference, Effect, Hunk, Line, Node, Result, Review, Side, count, escape};

use super::effects;
use super::style::{CYAN, DIM, GREEN, RED, size};
use super::words::{self, Piece};

/// An effect's line and notes, and how its content changed. Unless `in_full`, a lockfile's notes stand for its lines.
pub fn effect(review: &Review, effect: &Effect, in_full: bool) -> Result<String> {
    let mut text = format!("{}\n", effects::entry(effect, ""));
    let Some(difference) = effect.difference().filter(|difference| has_content(difference)) else {
        return Ok(text);
    };
    let Some((old, new)) = review.texts(difference)? else {
        return Ok(text + &format!("{DIM}binary, {}{DIM:#}\n", sizes(difference)));
    };
    let hunks = old.hunks(&new);
    if !in_full && !effect.notes.is_empty() && is_lockfile(difference) {
        let (added, removed) = tally(&hunks);
        return Ok(text
            + &format!(
                "{DIM}{}; `{} -- {}` shows them{DIM:#}\n",
                count(added + removed, "changed line"),
                review.command("diff"),
                difference.path
            ));
    }
    let hides_returns = old.is_all_crlf() && new.is_all_crlf();
    text.extend(hunks.iter().map(|one| hunk(one, hides_returns)));
    Ok(text)
}

/// `+3 -1`, or the sizes of what is binary.
pub fn stat(review: &Review, difference: &Difference) -> Result<(String, usize, usize)> {
    if !has_content(difference) {
        return Ok((String::new(), 0, 0));
    }
    Ok(review.texts(difference)?.map_or_else(
        || (format!("binary, {}", sizes(difference)), 0, 0),
        |(old, new)| {
            let (added, removed) = tally(&old.hunks(&new));
            (format!("{GREEN}+{added}{GREEN:#} {RED}-{removed}{RED:#}"), added, removed)
        },
    ))
}

pub fn hunk(hunk: &Hunk<'_>, hides_returns: bool) -> String {
    let heading = if hunk.heading.is_empty() {
        String::new()
    } else {
        format!(" {:.80}", visible(hunk.heading))
    };
    let mut text = format!("{CYAN}{}{CYAN:#}{heading}\n", hunk.header());
    for run in
        hunk.lines.chunk_by(|one, next| (one.side == Side::Both) == (next.side == Side::Both))
    {
        let on = |side| {
            run.iter()
                .filter(|line| line.side == side)
                .map(|line: &Line<'_>| line.text)
                .collect::<Vec<_>>()
        };
        let [old, new] = words::mark(&on(Side::Old), &on(Side::New));
        let both = on(Side::Both).into_iter().map(|line| (line, false)).collect();
        for (side, style, pieces) in
            [(Side::Both, Style::new(), both), (Side::Old, RED, old), (Side::New, GREEN, new)]
        {
            text.extend(
                pieces
                    .split_inclusive(|(piece, _)| piece.ends_with(b"\n"))
                    .map(|pieces| line(side, style, pieces, hides_returns)),
            );
        }
    }
    text
}

fn line(side: Side, style: Style, pieces: &[Piece<'_>], hides_returns: bool) -> String {
    let mut text = format!("{style}{}{style:#}", side.sign());
    for run in pieces.chunk_by(|one, next| one.1 == next.1) {
        let bytes: Vec<u8> = run.iter().flat_map(|(piece, _)| *piece).copied().collect();
        let bare =
            bytes.strip_suffix(if hides_returns { &b"\r\n"[..] } else { b"\n" }).unwrap_or(&bytes);
        let style = if run[0].1 { style.invert() } else { style };
        text += &format!("{style}{}{style:#}", visible(bare));
    }
    let is_ended = pieces.last().is_some_and(|(piece, _)| piece.ends_with(b"\n"));
    text + &if is_ended {
        "\n".to_owned()
    } else {
        format!("\n{DIM}\\ No newline at end of file{DIM:#}\n")
    }
}

fn visible(text: &[u8]) -> String {
    text.split(|&byte| byte == b'\t').map(escape).collect::<Vec<_>>().join("\t")
}

fn has_content(difference: &Difference) -> bool {
    let hash = |node: &Option<Node>| node.as_ref().and_then(Node::hash);
    hash(&difference.before) != hash(&difference.after)
}

fn is_lockfile(difference: &Difference) -> bool {
    [".lock", "-lock.json", "-lock.yaml", "-shrinkwrap.json"]
        .iter()
        .any(|ending| difference.path.name().ends_with(ending.as_bytes()))
}

fn sizes(difference: &Difference) -> String {
    let size = |node: &Option<Node>| {
        if let Some(Node::File { size: bytes, .. }) = node { Some(size(*bytes)) } else { None }
    };
    [size(&difference.before), size(&difference.after)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" → ")
}

/// The lines added, and those removed.
fn tally(hunks: &[Hunk<'_>]) -> (usize, usize) {
    let on =
        |side| hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.side == side).count();
    (on(Side::New), on(Side::Old))
}
