//! One effect's content, before and after.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use kule_engine::{Difference, Engine, Hunk, Node, Result, Review, Side, TreePath, escape, size};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::review::Seen;
use crate::Daemon;

#[derive(Deserialize, TS)]
pub struct OfEffect {
    seen: Seen,
    effect: usize,
}

#[derive(Default, Serialize, TS)]
pub struct Diff {
    /// `None` for what is binary, or too large.
    hunks: Option<Vec<HunkLines>>,
    /// Some of its hunks can be committed without the rest.
    is_divisible: bool,
    /// What each side is, such as a file's size and mode.
    sides: (Option<String>, Option<String>),
    /// Each side as a `data:` address, if it is a picture.
    pictures: (Option<String>, Option<String>),
}

#[derive(Serialize, TS)]
pub struct HunkLines {
    heading: String,
    /// The numbers of its first lines, from 1.
    start: (usize, usize),
    /// Each with its sign. What would be invisible is spelled out.
    lines: Vec<(char, String)>,
}

const PICTURES: [(&str, &str); 8] = [
    ("png", "png"),
    ("jpg", "jpeg"),
    ("jpeg", "jpeg"),
    ("gif", "gif"),
    ("webp", "webp"),
    ("avif", "avif"),
    ("ico", "x-icon"),
    ("svg", "svg+xml"),
];
const MAX_PICTURE: u64 = 8 << 20;

pub fn show(
    daemon: &Daemon,
    engine: &mut Engine,
    OfEffect { seen, effect }: OfEffect,
) -> Result<Diff> {
    let review = seen.kept(daemon, engine)?;
    let Some(difference @ Difference { path, from, before, after }) =
        review.effects.get(effect).and_then(|effect| effect.difference())
    else {
        return Ok(Diff { hunks: Some(Vec::new()), ..Diff::default() });
    };
    let hunks = review.texts(difference)?.map(|(old, new)| {
        let ending: &[u8] = if old.is_all_crlf() && new.is_all_crlf() { b"\r\n" } else { b"\n" };
        old.hunks(&new).iter().map(|hunk| lines(hunk, ending)).collect()
    });
    Ok(Diff {
        hunks,
        is_divisible: difference.is_edit_of_file(),
        sides: (before.as_ref().map(described), after.as_ref().map(described)),
        pictures: (
            picture(&review, from.as_ref().unwrap_or(path), before)?,
            picture(&review, path, after)?,
        ),
    })
}

fn lines(hunk: &Hunk<'_>, ending: &[u8]) -> HunkLines {
    let visible =
        |text: &[u8]| text.split(|&byte| byte == b'\t').map(escape).collect::<Vec<_>>().join("\t");
    let mut lines = Vec::new();
    for line in &hunk.lines {
        lines
            .push((line.side.sign(), visible(line.text.strip_suffix(ending).unwrap_or(line.text))));
        lines.extend(
            (!line.text.ends_with(b"\n") && line.side != Side::Both)
                .then(|| ('\\', "No newline at the end".into())),
        );
    }
    HunkLines {
        heading: format!("{} {:.80}", hunk.header(), visible(hunk.heading)),
        start: (hunk.old.start + 1, hunk.new.start + 1),
        lines,
    }
}

fn described(node: &Node) -> String {
    match node {
        Node::File { mode, size: bytes, .. } => format!("{}, mode {mode:o}", size(*bytes)),
        Node::Folder { mode } => format!("a folder, mode {mode:o}"),
        Node::Symlink { .. } => "a link".into(),
        Node::Special { .. } => "a device, FIFO or socket".into(),
    }
}

/// In an `img`, even an SVG runs no script and loads nothing.
fn picture(review: &Review, path: &TreePath, node: &Option<Node>) -> Result<Option<String>> {
    let ending = path.as_path().extension().unwrap_or_default();
    let Some((_, kind)) = PICTURES.iter().find(|(known, _)| ending.eq_ignore_ascii_case(known))
    else {
        return Ok(None);
    };
    let bytes =
        node.as_ref().map(|node| review.content(path, node, MAX_PICTURE)).transpose()?.flatten();
    Ok(bytes.map(|bytes| format!("data:image/{kind};base64,{}", STANDARD.encode(bytes))))
}
