//! Sums up a change to a package manifest or lockfile by meaning.
//!
//! Each side is parsed into a document (`parse`) and read into an inventory that knows no format (`read`).
//! The inventories are compared (`compare`), and the findings are fitted into a few lines (`layout`).

mod compare;
mod document;
mod inventory;
mod layout;
mod parse;
mod read;
mod source;
mod text;

use read::Format;

/// Whether [`summarise`] understands files of this name, given without its folder.
pub fn is_known(file_name: &[u8]) -> bool {
    Format::of(file_name).is_some()
}

/// A few lines on what changed, most important first. They quote the files, so the caller must escape them.
///
/// `before` or `after` is empty for a file that was created or deleted. Neither is trusted.
/// There are no lines only if the name is not known or the bytes are the same.
pub fn summarise(file_name: &[u8], before: &[u8], after: &[u8]) -> Vec<String> {
    match Format::of(file_name) {
        Some(format) if before != after => {
            lines(format, before, after).unwrap_or_else(|why| vec![why])
        }
        _ => Vec::new(),
    }
}

fn lines(format: Format, before: &[u8], after: &[u8]) -> Result<Vec<String>, String> {
    let unreadable =
        |side| move |why: String| format!("the {side} file does not parse: {}", text::clip(&why));
    let new = format.parse(after).map_err(unreadable("new"))?;
    let old = format.parse(before).map_err(unreadable("old"))?;
    let same_data = old == new;
    let new = format.read(new).map_err(unreadable("new"))?;
    let old = format.read(old).map_err(unreadable("old"))?;

    let mut lines = layout::lines(compare::findings(&old, &new));
    if lines.is_empty() {
        let what = if same_data {
            "formatting, comments or order"
        } else {
            "details other than packages, sources and install scripts"
        };
        lines.push(format!("changes only {what}"));
    }
    Ok(lines)
}
