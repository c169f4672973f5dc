//! Merging text three ways, and the markers of a conflict.

use bstr::ByteSlice;
use similar::{MergeRegion, MergeResolution, TextMerge};

use crate::Text;

// No tool but Kule writes these labels, so finding one in a file tells that it is unresolved.
const OPEN: &str = "<<<<<<< in the task (kule)";
const MIDDLE: &str = "=======";
const CLOSE: &str = ">>>>>>> in the folder (kule)";

pub struct Merged {
    pub text: Vec<u8>,
    /// Whether the text holds conflict markers.
    pub marked: bool,
}

/// Combines what the task and the folder each did to `base`. As in git, changes that touch are a conflict.
pub fn merge(base: &Text, task: &Text, folder: &Text) -> Merged {
    let merge = TextMerge::from_lines(&base.0[..], &task.0[..], &folder.0[..]);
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
        if task.0.lines_with_terminator().next().is_some_and(|line| line.ends_with(b"\r\n")) {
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
            for (side, marker) in [(Vec::new(), OPEN), (ours, MIDDLE), (theirs, CLOSE)] {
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
        .filter(|line| [OPEN, CLOSE].iter().any(|marker| line.trim_ascii() == marker.as_bytes()))
        .count()
}
