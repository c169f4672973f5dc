//! Untrusted text, made fit for one short line.

const HEAD: usize = 90;
const TAIL: usize = 40;

/// Keeps both ends of a long text. White space is collapsed first, so that padding pushes nothing out of sight.
pub fn clip(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let head = text.floor_char_boundary(HEAD);
    let tail = text.ceil_char_boundary(text.len().saturating_sub(TAIL));
    if tail <= head + "[...]".len() {
        return text;
    }
    format!("{}[...]{}", &text[..head], &text[tail..])
}

/// `text (note)`, or just `text` if the note is empty.
pub fn noted(text: &str, note: &str) -> String {
    if note.is_empty() { text.to_owned() } else { format!("{text} ({note})") }
}
