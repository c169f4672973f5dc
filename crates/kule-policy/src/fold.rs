use unicode_normalization::UnicodeNormalization;

/// One spelling for all the names that a case-insensitive disk takes for the same file.
pub(crate) fn fold(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // The trip through upper case gives full folding: `ſ` to `s`, `ﬁ` to `fi`, `ẞ` to `ss`.
    name.chars()
        .filter(|&c| !ignored_by_hfs(c))
        .nfd()
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .nfc()
        .collect()
}

/// HFS+ skips these when it compares names, so `.g\u{200c}it` is `.git` there.
fn ignored_by_hfs(c: char) -> bool {
    matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}
