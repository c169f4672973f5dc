//! Merging the files of a git folder, in which a conflict marker would break git.

use bstr::ByteSlice;
use kule_tree::{Merger, Text, TreePath};

use crate::is_in_git;
use crate::role::ORIG_HEAD;

/// How to merge a file whose lines conflict, if it is in a git folder.
pub fn merger(path: &TreePath) -> Option<Merger> {
    is_in_git(path).then_some(match path.name() {
        name if name.starts_with(b"config") => merge_config,
        // It comes in only with a `git am` that needs it.
        ORIG_HEAD => |_, _, incoming| Some(incoming.0.to_vec()),
        _ => |_, _, _| None,
    })
}

/// A header, and the lines under each that is like it.
type Section<'a> = (&'a [u8], Vec<&'a [u8]>);

/// By key, since git adds every new section at the end. It is a conflict only if both sides set one key.
fn merge_config(base: &Text, one: &Text, other: &Text) -> Option<Vec<u8>> {
    if [base, one, other].iter().any(|text| text.0.contains_str("\\\n")) {
        return None;
    }
    let [base, one, other] = [base, one, other].map(sections);
    let mut merged = Vec::new();
    for (header, _) in
        one.iter().chain(other.iter().filter(|(header, _)| find(&one, header).is_none()))
    {
        let [base, one, other] =
            [&base, &one, &other].map(|sections| find(sections, header).unwrap_or_default());
        let added: Vec<&[u8]> = other
            .iter()
            .copied()
            .filter(|line| !base.contains(line) && !one.contains(line))
            .collect();
        if one
            .iter()
            .filter(|line| !base.contains(line) && !other.contains(line))
            .any(|line| added.iter().any(|other| key(other) == key(line)))
        {
            return None;
        }
        let lines: Vec<&[u8]> = one
            .iter()
            .copied()
            .filter(|line| other.contains(line) || !base.contains(line))
            .chain(added)
            .collect();
        let header = Some(*header).filter(|header| !header.is_empty() && !lines.is_empty());
        merged.extend(header.into_iter().chain(lines).flat_map(|line| [line, b"\n"].concat()));
    }
    Some(merged)
}

fn sections(text: &Text) -> Vec<Section<'_>> {
    let (mut sections, mut at): (Vec<Section<'_>>, _) = (vec![(b"", Vec::new())], 0);
    for line in text.0.lines() {
        if !line.trim_ascii().starts_with(b"[") {
            sections[at].1.push(line);
        } else if let Some(known) = sections.iter().position(|(header, _)| *header == line) {
            at = known;
        } else {
            at = sections.len();
            sections.push((line, Vec::new()));
        }
    }
    sections
}

fn find<'a>(sections: &'a [Section<'a>], wanted: &[u8]) -> Option<&'a [&'a [u8]]> {
    sections.iter().find(|(header, _)| *header == wanted).map(|(_, lines)| &lines[..])
}

fn key(line: &[u8]) -> Vec<u8> {
    line.split_str("=").next().unwrap_or_default().trim_ascii().to_ascii_lowercase()
}
