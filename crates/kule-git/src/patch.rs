//! A patch that `git apply` takes.

use std::io::{self, Read, Write};

use flate2::{Compression, read::ZlibEncoder};
use kule_tree::{Contents, Difference, Node, Text, TreePath, View, try_map};

use crate::config::hash_kind;
use crate::tree::blob_id;
use crate::{Entry, Id};

/// Writes the patch of `differences`. Git has no way to say folders, special files, or modes other than executable.
pub fn write_patch<'a>(
    differences: impl IntoIterator<Item = &'a Difference>,
    contents: Contents<'_>,
    git_dir: &View,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (hash, differences) = (hash_kind(git_dir)?, Vec::from_iter(differences));
    let is_large = |node: &Option<Node>| matches!(node, Some(Node::File { size: MAX_AHEAD.., .. }));
    let ahead = |&difference: &&Difference| {
        if is_large(&difference.before) || is_large(&difference.after) {
            return Ok(None);
        }
        let mut text = Vec::new();
        Writer { contents, hash, out: &mut text }.difference(difference).map(|()| Some(text))
    };
    for some in differences.chunks(AT_ONCE) {
        for (difference, text) in some.iter().zip(try_map(some, ahead)?) {
            match text {
                Some(text) => out.write_all(&text)?,
                None => Writer { contents, hash, out }.difference(difference)?,
            }
        }
    }
    Ok(())
}

/// Smaller files are written in parallel, to memory. Larger ones are streamed.
const MAX_AHEAD: u64 = 64 << 10;
const AT_ONCE: usize = 512;

#[derive(Clone, Copy)]
struct File<'a> {
    path: &'a TreePath,
    node: &'a Node,
    mode: u32,
}

struct Writer<'a, 'b> {
    contents: Contents<'a>,
    hash: gix::hash::Kind,
    out: &'b mut dyn Write,
}

impl Writer<'_, '_> {
    fn difference<'a>(
        &mut self,
        Difference { path, from, before, after }: &'a Difference,
    ) -> io::Result<()> {
        let side = |path, node: &'a Option<Node>| {
            node.as_ref().and_then(|node| Some(File { path, node, mode: Entry::mode_of(node)? }))
        };
        match (side(from.as_ref().unwrap_or(path), before), side(path, after)) {
            (Some(old), Some(new)) if old.node.kind() != new.node.kind() => {
                self.file(Some(old), None).and_then(|()| self.file(None, Some(new)))
            }
            (old, new) => self.file(old, new),
        }
    }

    fn file(&mut self, old: Option<File<'_>>, new: Option<File<'_>>) -> io::Result<()> {
        let (Some(from), Some(to)) = (old.or(new), new.or(old)) else { return Ok(()) };
        let same_content = old.zip(new).is_some_and(|(old, new)| {
            old.node == new.node
                || (old.node.hash().is_some() && old.node.hash() == new.node.hash())
        });
        if same_content && (from.path, from.mode) == (to.path, to.mode) {
            return Ok(());
        }
        let (a, b) = (quote("a/", from.path), quote("b/", to.path));
        writeln!(self.out, "diff --git {a} {b}")?;
        match (old, new) {
            (None, _) => writeln!(self.out, "new file mode {:o}", to.mode)?,
            (_, None) => writeln!(self.out, "deleted file mode {:o}", from.mode)?,
            _ if from.mode != to.mode => {
                writeln!(self.out, "old mode {:o}\nnew mode {:o}", from.mode, to.mode)?
            }
            _ => {}
        }
        if from.path != to.path {
            writeln!(
                self.out,
                "similarity index 100%\nrename from {}\nrename to {}",
                quote("", from.path),
                quote("", to.path)
            )?;
        }
        if same_content {
            return Ok(());
        }
        let text = |side: Option<File<'_>>| {
            Text::of(
                self.contents,
                side.map_or(to.path, |file| file.path),
                side.map(|file| file.node),
            )
        };
        let texts = text(old)?.zip(text(new)?);
        let (before, after) = texts.as_ref().map(|(before, after)| (before, after)).unzip();
        write!(self.out, "index {}..{}", self.id(old, before)?, self.id(new, after)?)?;
        if old.is_some() && new.is_some() && from.mode == to.mode {
            writeln!(self.out, " {:o}", to.mode)?
        } else {
            writeln!(self.out)?
        }
        let Some((before, after)) = texts else {
            writeln!(self.out, "GIT binary patch")?;
            return self.literal(new).and_then(|()| self.literal(old));
        };
        let hunks = before.hunks(&after);
        if !hunks.is_empty() {
            let label = |name: String, side: Option<File<'_>>| match side {
                None => "/dev/null".to_owned(),
                Some(_) if name.contains(' ') => name + "\t",
                Some(_) => name,
            };
            writeln!(self.out, "--- {}\n+++ {}", label(a, old), label(b, new))?;
        }
        for hunk in hunks {
            let gap: &[u8] = if hunk.heading.is_empty() { b"" } else { b" " };
            self.out.write_all(&[hunk.header().as_bytes(), gap, hunk.heading, b"\n"].concat())?;
            for line in hunk.lines {
                let end: &[u8] = if line.text.ends_with(b"\n") {
                    b""
                } else {
                    b"\n\\ No newline at end of file\n"
                };
                self.out.write_all(&[&[line.side.sign() as u8], line.text, end].concat())?;
            }
        }
        Ok(())
    }

    fn content(&self, side: Option<File<'_>>) -> io::Result<(Box<dyn Read>, u64)> {
        Ok(match side.map(|file| (file.path, file.node)) {
            Some((path, Node::File { hash, size, .. })) => {
                (Box::new(self.contents.open(path, *hash)?), *size)
            }
            Some((_, Node::Symlink { target })) => {
                (Box::new(io::Cursor::new(target.to_vec())), target.len() as u64)
            }
            _ => (Box::new(io::empty()), 0),
        })
    }

    fn id(&self, side: Option<File<'_>>, text: Option<&Text>) -> io::Result<Id> {
        match (side, text) {
            (None, _) => Ok(Id(self.hash.null())),
            (_, Some(Text(bytes))) => blob_id(self.hash, &bytes[..], bytes.len() as u64),
            _ => self.content(side).and_then(|(content, size)| blob_id(self.hash, content, size)),
        }
    }

    /// The whole content, deflated, in git's own base 85.
    fn literal(&mut self, side: Option<File<'_>>) -> io::Result<()> {
        const DIGITS: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
        let (content, size) = self.content(side)?;
        writeln!(self.out, "literal {size}")?;
        let mut deflated = io::BufReader::new(ZlibEncoder::new(content, Compression::fast()));
        let mut bytes = Vec::new();
        while let length @ 1.. = deflated.by_ref().take(52).read_to_end(&mut bytes)? {
            let mut line = vec![DIGITS[9 + length]];
            bytes.resize(length.next_multiple_of(4), 0);
            for &group in bytes.as_chunks::<4>().0 {
                line.extend((0..5).rev().map(|place| {
                    DIGITS[(u32::from_be_bytes(group) / 85_u32.pow(place) % 85) as usize]
                }));
            }
            line.push(b'\n');
            self.out.write_all(&line)?;
            bytes.clear();
        }
        writeln!(self.out)
    }
}

/// A path as git writes it: in quotes and escaped, unless it is plain ASCII.
pub fn quote(prefix: &str, path: &TreePath) -> String {
    let spell = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let spelled: String = path.as_bytes().iter().map(spell).collect();
    if spelled.contains('\\') {
        format!("\"{prefix}{spelled}\"")
    } else {
        format!("{prefix}{spelled}")
    }
}
