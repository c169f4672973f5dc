//! How two texts differ, line by line. Texts are bytes, and only a line feed ends a line.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use similar::{Algorithm, ChangeTag};

use crate::{Contents, MAX_TEXT, Node, TreePath};

/// The content of a file that can be diffed and merged, or the target of a link.
#[derive(Debug, Default)]
pub struct Text(pub Vec<u8>);

#[derive(Debug)]
pub struct Hunk<'a> {
    /// Line numbers from 0.
    pub old: Range<usize>,
    pub new: Range<usize>,
    /// The nearest line above that starts a definition.
    pub heading: &'a [u8],
    pub lines: Vec<Line<'a>>,
}

#[derive(Debug)]
pub struct Line<'a> {
    pub side: Side,
    /// With its line feed, if it has one.
    pub text: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Both,
    Old,
    New,
}

const CONTEXT: usize = 3;

/// After this long the diff settles for larger hunks. They are still exact.
const PATIENCE: Duration = Duration::from_secs(2);

impl Text {
    /// `None` for a file that is binary or too large. What has no content is empty.
    pub fn of(
        contents: Contents<'_>,
        path: &TreePath,
        node: Option<&Node>,
    ) -> io::Result<Option<Self>> {
        Ok(match node {
            Some(Node::File { size, .. }) if *size > MAX_TEXT => None,
            Some(Node::File { hash, .. }) => {
                Some(Self(contents.read(path, *hash)?)).filter(|text| !text.0.contains(&0))
            }
            Some(Node::Symlink { target }) => Some(Self(target.to_vec())),
            _ => Some(Self::default()),
        })
    }

    /// Whether every line ends with a carriage return. If both sides' do, that is no news.
    pub fn is_all_crlf(&self) -> bool {
        self.0.lines_with_terminator().all(|line| line.ends_with(b"\r\n") || !line.ends_with(b"\n"))
    }

    fn lines(&self) -> Vec<&[u8]> {
        self.0.lines_with_terminator().collect()
    }

    /// This text with some of its hunks applied, in order.
    pub fn with_hunks<'a>(&self, hunks: impl IntoIterator<Item = &'a Hunk<'a>>) -> Self {
        let (lines, mut text, mut done) = (self.lines(), Vec::new(), 0);
        for hunk in hunks {
            text.extend(lines[done..hunk.old.start].concat());
            text.extend(
                hunk.lines.iter().filter(|line| line.side != Side::Old).flat_map(|line| line.text),
            );
            done = hunk.old.end;
        }
        text.extend(lines[done..].concat());
        Self(text)
    }

    pub fn hunks<'a>(&'a self, new: &'a Self) -> Vec<Hunk<'a>> {
        let (old, new) = (self.lines(), new.lines());
        let ops = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &old,
            &new,
            Some(Instant::now() + PATIENCE),
        );
        let (mut heading, mut searched) = (&[][..], 0);
        let hunks = similar::group_diff_ops(ops, CONTEXT).into_iter().filter_map(|group| {
            let (first, last) = (group.first()?, group.last()?);
            let old_range = first.old_range().start..last.old_range().end;
            let starts_definition =
                |line: &&&[u8]| line[0].is_ascii_alphabetic() || matches!(line[0], b'_' | b'$');
            heading = old[searched..old_range.start]
                .iter()
                .rfind(starts_definition)
                .map_or(heading, |line| line.trim_ascii_end());
            searched = old_range.start;
            let lines =
                group.iter().flat_map(|op| op.iter_changes(&old, &new)).map(|change| Line {
                    side: match change.tag() {
                        ChangeTag::Equal => Side::Both,
                        ChangeTag::Delete => Side::Old,
                        ChangeTag::Insert => Side::New,
                    },
                    text: change.value(),
                });
            Some(Hunk {
                old: old_range,
                new: first.new_range().start..last.new_range().end,
                heading,
                lines: lines.collect(),
            })
        });
        hunks.collect()
    }
}

impl Hunk<'_> {
    /// `@@ -1,3 +1,4 @@`
    pub fn header(&self) -> String {
        let range = |range: &Range<usize>| match range.len() {
            0 => format!("{},0", range.start),
            1 => format!("{}", range.end),
            length => format!("{},{length}", range.start + 1),
        };
        format!("@@ -{} +{} @@", range(&self.old), range(&self.new))
    }
}

impl Side {
    pub fn sign(self) -> char {
        match self {
            Self::Both => ' ',
            Self::Old => '-',
            Self::New => '+',
        }
    }
}
