//! Having the user's own git make a commit in their real repository, so that their filters and signing apply.
//!
//! This is the one place where Kule runs git. Nothing that the task wrote is a setting to it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use kule_git::{Entry, Id, Objects, quote, safe_path};
use kule_tree::{Change, MAX_TEXT, Node, Text, merge, try_map};

use crate::{Error, Result, Review, escape};

pub(super) struct Git<'a> {
    pub review: &'a Review,
    /// Where there is no file. Reading the user's index takes as long as their tree is large.
    pub no_index: &'a Path,
}

/// What git reads.
enum Input<'a> {
    Bytes(&'a [u8]),
    File(File),
    Written(&'a dyn Fn(&mut dyn Write) -> Result<()>),
}

/// What the parent has at a path.
struct Committed {
    entry: Entry,
    text: Option<Text>,
    /// None of the task's own commits has changed it.
    is_from_start: bool,
    /// Its text before those commits, if they changed it.
    first: Option<Text>,
}

/// With none of these, git can change a file only by taking carriage returns out.
const CONVERSIONS: [&str; 3] = ["filter", "ident", "working-tree-encoding"];
/// A larger file is handed to git as a file, which it streams.
const MAX_INLINE: u64 = 1 << 20;
const FILES_AT_ONCE: usize = 64;
/// `fast-import` must name a branch. It writes none that ends up reset.
const DRAFT: &str = "refs/kule/draft";

impl Git<'_> {
    pub fn takes_name(&self, name: &str) -> bool {
        self.run(&["check-ref-format", name], Input::Bytes(b"")).is_ok()
    }

    /// `start` is the commit that the task began on. What the user had not committed then is left out of
    /// each file where it can be told apart.
    pub fn commit(
        &self,
        objects: &Objects,
        files: &[Change],
        (start, parent): (Option<Id>, Option<Id>),
        message: &str,
    ) -> Result<Id> {
        let tree = self.tree(objects, files, (start, parent))?;
        let mut arguments = vec!["commit-tree".to_owned(), tree.to_string()];
        if let Some(parent) = parent {
            let its_tree =
                || self.id(&["rev-parse", &format!("{parent}^{{tree}}")], Input::Bytes(b""));
            if Some(parent) != start && its_tree()? == tree {
                return Ok(parent);
            }
            arguments.extend(["-p".into(), parent.to_string()]);
        }
        arguments.extend(self.review.look.config.signs_commits.then(|| "-S".into()));
        self.id(&arguments, Input::Bytes(format!("{}\n", message.trim_end()).as_bytes()))
    }

    /// The parent's tree with these files changed. One process makes it, and reads only the folders that change.
    fn tree(
        &self,
        objects: &Objects,
        files: &[Change],
        (start, parent): (Option<Id>, Option<Id>),
    ) -> Result<Id> {
        let paths: Vec<_> = files.iter().map(|change| change.path.clone()).collect();
        if let Some(path) = paths.iter().find(|path| safe_path(path.as_bytes()).is_none()) {
            let hint = "name the other paths after `--`, or commit without --branch";
            return Err(Error::new(format!("git forbids the path {path}"), hint));
        }
        let entries_in = |commit: Option<Id>| {
            commit.map_or(Ok(vec![None; paths.len()]), |id| objects.entries_in(id, &paths))
        };
        // After a sync, `start` can have commits of the user's that the task's own branch never had.
        let start = match parent.zip(start) {
            Some((tip, other)) if self.review.has_switched() => objects.fork_point(tip, other)?,
            _ => start,
        };
        let entries = Vec::from_iter(entries_in(start)?.into_iter().zip(entries_in(parent)?));
        let converted = self.converted(files)?;
        let committed = |change: &Change, (first, entry): (Option<Entry>, Option<Entry>)| {
            let entry = entry?;
            let is_small = matches!(change.after, Some(Node::File { size: ..=MAX_TEXT, .. }));
            let text = |entry| is_small.then(|| objects.text(entry).ok()?).flatten();
            let is_from_start = first == Some(entry);
            let first = first.filter(|_| !is_from_start).and_then(text);
            Some(Committed { entry, text: text(entry), is_from_start, first })
        };
        let write = |out: &mut dyn Write| {
            write!(out, "commit {DRAFT}\ncommitter Kule <> 0 +0000\ndata 0\n")?;
            parent.iter().try_for_each(|parent| writeln!(out, "from {parent}"))?;
            for (files, entries) in files.chunks(FILES_AT_ONCE).zip(entries.chunks(FILES_AT_ONCE)) {
                let jobs = files
                    .iter()
                    .zip(entries)
                    .map(|(change, entries)| (change, committed(change, *entries)));
                let orders = try_map(&Vec::from_iter(jobs), |(change, committed)| {
                    let is_converted = converted.contains(change.path.as_bytes());
                    self.order(change, committed.as_ref(), is_converted)
                })?;
                out.write_all(&orders.concat())?;
            }
            Ok(write!(out, "ls \"\"\n\nreset {DRAFT}\ndone\n")?)
        };
        self.id(&["fast-import", "--quiet", "--done"], Input::Written(&write))
    }

    /// The paths that the user's attributes send through a conversion.
    fn converted(&self, files: &[Change]) -> Result<HashSet<Vec<u8>>> {
        let paths: Vec<_> =
            files.iter().flat_map(|change| [change.path.as_bytes(), b"\0"]).collect();
        let arguments = [&["check-attr", "-z", "--stdin"][..], &CONVERSIONS].concat();
        let answer = self.run(&arguments, Input::Bytes(&paths.concat()))?;
        let words = answer.split(|&byte| byte == 0);
        let set = itertools::Itertools::tuples(words)
            .filter(|(_, _, value)| !matches!(*value, b"unspecified" | b"unset"));
        Ok(set.map(|(path, _, _)| path.to_vec()).collect())
    }

    /// Tells `fast-import` of one change.
    fn order(
        &self,
        change: &Change,
        committed: Option<&Committed>,
        is_converted: bool,
    ) -> Result<Vec<u8>> {
        let (path, contents) = (quote("", &change.path), self.review.contents());
        let Some((node, mode)) =
            change.after.as_ref().and_then(|node| Some((node, Entry::mode_of(node)?)))
        else {
            // This would take a folder with all that is in it.
            return Ok(if committed.is_some() { format!("D {path}\n").into() } else { Vec::new() });
        };
        let untouched = committed.filter(|committed| committed.is_from_start);
        // A mode that the task left alone may be the user's own change, or a disk's that keeps none.
        let mode = match (untouched, &change.before, node) {
            (Some(Committed { entry, .. }), Some(old @ Node::File { .. }), Node::File { .. })
                if Entry::mode_of(old) == Some(mode)
                    && !entry.is_symlink()
                    && !entry.is_submodule() =>
            {
                entry.mode
            }
            _ => mode,
        };
        let inline = |bytes: &[u8]| {
            [format!("M {mode:o} inline {path}\ndata {}\n", bytes.len()).as_bytes(), bytes, b"\n"]
                .concat()
        };
        let text = |node| Text::of(contents, &change.path, node);
        let Node::File { hash, size, .. } = *node else {
            return Ok(inline(&text(Some(node))?.unwrap_or_default().0));
        };
        let mut bytes = None;
        if let Some(committed @ Committed { text: Some(stored), .. }) = committed
            && let Some(Node::File { .. }) = change.before
            && let Some(old) = text(change.before.as_ref())?.filter(|old| old.0 != stored.0)
            && let Some(new) = text(Some(node))?
        {
            bytes = committed.with_edit(old, &new);
        }
        // Git leaves the line ends of a file that it has with CRLF, but it looks for that in the index.
        let keeps_crlf =
            committed.and_then(|committed| committed.text.as_ref()).is_some_and(has_crlf);
        if bytes.is_none() && (size <= MAX_INLINE || keeps_crlf) {
            bytes = Some(contents.read(&change.path, hash)?);
        }
        let (input, source) = match &bytes {
            Some(bytes) if !is_converted && (keeps_crlf || !bytes.contains(&b'\r')) => {
                return Ok(inline(bytes));
            }
            Some(bytes) => (Input::Bytes(bytes), "--stdin"),
            None => (Input::File(contents.open(&change.path, hash)?), "/dev/stdin"),
        };
        let name = OsStr::from_bytes(change.path.as_bytes());
        let id = self.id(
            &["hash-object".as_ref(), "-w".as_ref(), "--path".as_ref(), name, source.as_ref()],
            input,
        )?;
        Ok(format!("M {mode:o} {id} {path}\n").into())
    }

    /// The object's name with which git's output ends.
    fn id(&self, arguments: &[impl AsRef<OsStr>], input: Input<'_>) -> Result<Id> {
        let output = self.run(arguments, input)?;
        output.trim_ascii().rsplit(|&byte| byte == b' ').next().and_then(Id::from_hex).ok_or_else(
            || {
                Error::new(
                    "git did not print an object's name",
                    "check that `git` on your PATH is git itself",
                )
            },
        )
    }

    fn run(&self, arguments: &[impl AsRef<OsStr>], input: Input<'_>) -> Result<Vec<u8>> {
        let mut git = self.command();
        git.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped());
        git.stdin(if let Input::File(file) = &input {
            file.try_clone()?.into()
        } else {
            Stdio::piped()
        });
        let mut git = git.spawn().map_err(|error| {
            Error::new(
                format!("cannot run git: {error}"),
                "install git, or commit without --branch",
            )
        })?;
        let stdin = git.stdin.take().map(BufWriter::new);
        let (fed, output) = std::thread::scope(|scope| {
            let output = scope.spawn(|| git.wait_with_output());
            let fed = stdin.map_or(Ok(()), |mut stdin| {
                match input {
                    Input::Bytes(bytes) => stdin.write_all(bytes)?,
                    Input::Written(write) => write(&mut stdin)?,
                    Input::File(_) => {}
                }
                Ok(stdin.flush()?)
            });
            (fed, output.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())))
        });
        let output = output?;
        if !output.status.success() {
            let said = output.stderr.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
            let name = escape(arguments.first().map_or(&[][..], |name| name.as_ref().as_bytes()));
            // Git fails too if its input breaks off, and then that is the cause.
            let cause =
                fed.err().into_iter().flat_map(|error: Error| [vec![error.message], error.details]);
            return Err(Error::new(
                format!("`git {name}` failed, so no branch was made"),
                "fix what git reports, then try again",
            )
            .with_details(cause.flatten().chain(said.map(escape))));
        }
        fed.map(|()| output.stdout)
    }

    fn command(&self) -> Command {
        let mut git = Command::new("git");
        for name in [
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_COMMON_DIR",
            "GIT_OBJECT_DIRECTORY",
            "GIT_ALTERNATE_OBJECT_DIRECTORIES",
            "GIT_NAMESPACE",
            "GIT_PREFIX",
        ] {
            git.env_remove(name);
        }
        for setting in [
            "core.hooksPath=/dev/null",
            "core.fsmonitor=false",
            "core.ignoreCase=false",
            "core.bigFileThreshold=32m",
        ] {
            git.args(["-c", setting]);
        }
        git.current_dir(self.review.workspace()).env("GIT_INDEX_FILE", self.no_index);
        git
    }
}

impl Committed {
    /// The text, with what the task has done to the base's `old` and not committed. `None` if that does not merge.
    fn with_edit(&self, mut old: Text, new: &Text) -> Option<Vec<u8>> {
        let clean = |base: &Text, one: &Text, other: &Text| {
            Some(merge(base, one, other, Default::default()))
                .filter(|merged| !merged.marked)
                .map(|merged| merged.text)
        };
        let checked_out = |text: &Text| match has_crlf(&old) && !has_crlf(text) {
            true => with_crlf(text),
            false => Text(text.0.clone()),
        };
        let (text, first) =
            (checked_out(self.text.as_ref()?), self.first.as_ref().map(checked_out));
        if !self.is_from_start {
            old = Text(clean(&first?, &old, &text)?);
        }
        clean(&old, new, &text)
    }
}

fn has_crlf(text: &Text) -> bool {
    text.0.windows(2).any(|pair| pair == b"\r\n")
}

fn with_crlf(text: &Text) -> Text {
    Text(Vec::from_iter(text.0.split(|&byte| byte == b'\n')).join(&b"\r\n"[..]))
}
