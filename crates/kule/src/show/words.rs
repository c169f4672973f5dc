//! Finding the words that changed between old and new lines.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};

/// A stretch of text, and whether it changed.
pub type Piece<'a> = (&'a [u8], bool);

/// Below this share of bytes in common, marks would only be noise.
const ALIKE: f64 = 0.4;
const MAX_BYTES: usize = 16 << 10;

/// Splits removed lines and the added lines that follow them into pieces.
pub fn mark<'a>(old: &[&'a [u8]], new: &[&'a [u8]]) -> [Vec<Piece<'a>>; 2] {
    let length = |texts: &[&[u8]]| texts.iter().map(|text| text.len()).sum::<usize>();
    let unmarked = || [old, new].map(|lines| lines.iter().map(|&line| (line, false)).collect());
    if old.is_empty() || new.is_empty() || length(old) + length(new) > MAX_BYTES {
        return unmarked();
    }
    let [old_words, new_words] =
        [old, new].map(|lines| lines.iter().flat_map(|line| words(line)).collect::<Vec<_>>());
    let deadline = Instant::now() + Duration::from_millis(50);
    let (mut sides, mut common) = ([Vec::new(), Vec::new()], 0);
    for op in similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &old_words,
        &new_words,
        Some(deadline),
    ) {
        let changed = !matches!(op, DiffOp::Equal { .. });
        common += if changed { 0 } else { 2 * length(&old_words[op.old_range()]) };
        sides[0].extend(old_words[op.old_range()].iter().map(|&word| (word, changed)));
        sides[1].extend(new_words[op.new_range()].iter().map(|&word| (word, changed)));
    }
    if (common as f64) < ALIKE * (length(old) + length(new)) as f64 { unmarked() } else { sides }
}

/// A run of letters is one word, and so is each other byte. No character is split.
fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    line.chunk_by(move |one, next| {
        (is_letter(one) && is_letter(next)) || (*one, *next) == (b'\r', b'\n')
    })
}
