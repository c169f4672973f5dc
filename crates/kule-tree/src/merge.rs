//! Merging text three ways, and the markers of a conflict.

use bstr::ByteSlice;
use similar::{MergeRegion, MergeResolution, TextMerge};

use crate::Text;

const OPEN: &str = "<<<<<<<";
const MIDDLE: &str = "=======";
const CLOSE: &str = ">>>>>>>";
/// No tool but Kule ends a marker so, and finding one in a file tells that it is unresolved.
const OURS: &str = " (kule)";

/// What conflict markers call the two sides.
pub type Labels = [&'static str; 2];

pub struct Merged {
    pub text: Vec<u8>,
    /// Whether the text holds conflict markers.
    pub marked: bool,
}

/// Combines what two sides each did to `base`. As in git, changes that touch are a conflict.
pub fn merge(base: &Text, one: &Text, other: &Text, labels: Labels) -> Merged {
    let merge = TextMerge::from_lines(&base.0[..], &one.0[..], &other.0[..]);
    let ours = |regions: &[MergeRegion]| -> Vec<u8> {
        regions
            .iter()
            .flat_map(MergeRegion::ours_range)
            .filter_map(|at| merge.ours_line(at))
            .flatten()
            .copied()
            .collect()
    };
    let theirs = |regions: &[MergeRegion]| -> Vec<u8> {
        regions
            .iter()
            .flat_map(MergeRegion::theirs_range)
            .filter_map(|at| merge.theirs_line(at))
            .flatten()
            .copied()
            .collect()
    };
    let newline =
        if one.0.lines_with_terminator().next().is_some_and(|line| line.ends_with(b"\r\n")) {
            "\r\n"
        } else {
            "\n"
        };
    let is_changed = |region: &MergeRegion| region.resolution() != MergeResolution::Unchanged;

    let mut merged = Merged { text: Vec::new(), marked: false };
    for run in merge.regions().chunk_by(|one, next| is_changed(one) && is_changed(next)) {
        let only = |side| run.iter().all(|region| region.resolution() == side);
        let (ours, theirs) = (ours(run), theirs(run));
        if only(MergeResolution::Theirs) {
            merged.text.extend(theirs);
        } else if only(MergeResolution::Ours) || ours == theirs {
            merged.text.extend(ours);
        } else {
            merged.marked = true;
            for (side, marker) in [
                (Vec::new(), format!("{OPEN} {}{OURS}", labels[0])),
                (ours, MIDDLE.into()),
                (theirs, format!("{CLOSE} {}{OURS}", labels[1])),
            ] {
                merged.text.extend(side);
                if merged.text.last().is_some_and(|&byte| byte != b'\n') {
                    merged.text.extend(newline.bytes());
                }
                merged.text.extend(marker.bytes().chain(newline.bytes()));
            }
        }
    }
    merged
}

/// How many lines of `text` are markers that [`merge`] wrote.
pub fn count_markers(text: &Text) -> usize {
    text.0
        .lines()
        .filter(|line| {
            [OPEN, CLOSE].iter().any(|marker| {
                line.trim_ascii().starts_with(marker.as_bytes())
                    && line.trim_ascii().ends_with(OURS.as_bytes())
            })
        })
        .count()
}
