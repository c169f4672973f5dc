//! Paths inside a tree.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::fmt::{self, Write};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize, Serializer};

use crate::MAX_DEPTH;

/// A relative path of bytes with no empty, `.` or `..` component. The empty path is the root.
///
/// A folder sorts directly before everything in it.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "BString")]
pub struct TreePath(Arc<[u8]>);

impl TreePath {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn new(bytes: impl AsRef<[u8]>) -> Option<Self> {
        let bytes = bytes.as_ref();
        (bytes.is_empty() || are_names(bytes)).then(|| Self(bytes.into()))
    }

    /// Appends a name that a folder listed, or a literal path.
    pub fn join(&self, rest: impl AsRef<[u8]>) -> Self {
        let rest = rest.as_ref();
        if rest.is_empty() {
            return self.clone();
        }
        assert!(are_names(rest), "not a relative path: {}", escape(rest));
        Self(if self.is_root() { rest.into() } else { [&self.0[..], b"/", rest].concat().into() })
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn name(&self) -> &[u8] {
        self.0.rfind_byte(b'/').map_or(&self.0, |slash| &self.0[slash + 1..])
    }

    /// The folder that holds this path. The root is its own parent.
    pub fn parent(&self) -> Self {
        self.ancestors().next().unwrap_or_default()
    }

    /// The folders above this path, nearest first, without the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + '_ {
        (0..self.0.len())
            .rev()
            .filter(|&at| self.0[at] == b'/')
            .map(|end| Self(self.0[..end].into()))
    }

    pub fn components(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
    }

    /// Fails for a folder that is too deep to walk.
    pub(crate) fn check_depth(&self) -> io::Result<()> {
        if self.components().count() <= MAX_DEPTH {
            return Ok(());
        }
        let top = escape(self.components().next().unwrap_or_default());
        let message = format!("{top} holds folders nested over the limit of {MAX_DEPTH} deep");
        Err(io::Error::new(io::ErrorKind::InvalidFilename, message))
    }

    /// Whether this is `folder` or lies in it.
    pub fn starts_with(&self, folder: &Self) -> bool {
        self.below(folder).is_some()
    }

    /// The rest of this path after `folder`.
    pub fn below(&self, folder: &Self) -> Option<&[u8]> {
        match self.0.strip_prefix(folder.as_bytes())? {
            rest if folder.is_root() || rest.is_empty() => Some(rest),
            rest => rest.strip_prefix(b"/"),
        }
    }
}

fn are_names(path: &[u8]) -> bool {
    !path.contains(&0)
        && path.split(|&byte| byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
}

impl Serialize for TreePath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl TryFrom<BString> for TreePath {
    type Error = &'static str;

    fn try_from(bytes: BString) -> Result<Self, Self::Error> {
        Self::new(bytes).ok_or("not a path inside a tree")
    }
}

impl Ord for TreePath {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |byte: &u8| if *byte == b'/' { 0 } else { *byte };
        // Neighbours share most of their bytes, which are passed eight at a time.
        let words = self.0.as_chunks::<8>().0.iter().zip(other.0.as_chunks::<8>().0);
        let same = 8 * words.take_while(|(one, other)| one == other).count();
        self.0[same..].iter().map(rank).cmp(other.0[same..].iter().map(rank))
    }
}

impl PartialOrd for TreePath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for TreePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() { out.pad(".") } else { out.pad(&escape(&self.0)) }
    }
}

impl fmt::Debug for TreePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Spells out whatever could move a terminal's cursor, hide or reorder text, or is not UTF-8.
pub fn escape(text: impl AsRef<[u8]>) -> String {
    let mut out = String::new();
    for chunk in text.as_ref().utf8_chunks() {
        for letter in chunk.valid().chars() {
            let unseen = matches!(
                letter,
                '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}'
                    | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
            );
            if letter.is_control() || unseen {
                out.extend(letter.escape_default());
            } else {
                out.push(letter);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(out, "\\x{byte:02x}");
        }
    }
    out
}
