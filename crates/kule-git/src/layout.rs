//! Where a tree's git folders are, and what each path in one is for.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use kule_tree::{Change, Dir, Kind, Node, TreePath, View};

use crate::config::setting;

/// The name under which a git folder outside the workspace appears in a task's tree.
pub const LINKED: &str = ".git (linked)";

/// The real places of a task's tree.
#[derive(Clone, Debug)]
pub struct Layout {
    pub workspace: PathBuf,
    /// The git folder of a linked worktree or a submodule, which lies outside the workspace.
    pub linked: Option<PathBuf>,
}

/// What a file in a git folder is, other than refs, objects and the index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileRole {
    Hook,
    /// Makes git look somewhere else.
    Redirect,
    Config,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// Never an effect.
    Noise,
    Object,
    Ref,
    Index,
    Reftable,
    File(FileRole),
}

fn is_git_name(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b".git") || name == LINKED.as_bytes()
}

/// Whether `path` is a `.git`, or lies in one.
pub fn is_in_git(path: &TreePath) -> bool {
    path.components().any(is_git_name)
}

impl Layout {
    /// Reads the user's workspace. A git folder outside it counts only if it names the workspace too:
    /// a `.git` file from an archive must not open another of the user's repositories to a task.
    pub fn of(workspace: PathBuf) -> Self {
        let linked = || {
            let own = gitfile(&fs::read(workspace.join(".git")).ok()?)
                .map(|path| workspace.join(path))?
                .canonicalize()
                .ok()?;
            let named = |file: &str| {
                own.join(OsStr::from_bytes(fs::read(own.join(file)).ok()?.trim_ascii_end()))
                    .canonicalize()
                    .ok()
            };
            let (common, names_back) = match named("commondir") {
                Some(common) => (common, named("gitdir")?.parent()?.to_owned()),
                None => {
                    let worktree =
                        setting(&View::plain(Dir::open(&own).ok()?), "core.worktree").ok()??;
                    (own.clone(), own.join(OsStr::from_bytes(&worktree)).canonicalize().ok()?)
                }
            };
            let is_apart = !common.starts_with(&workspace) && !workspace.starts_with(&common);
            (names_back == workspace
                && own.starts_with(&common)
                && is_apart
                && common.join("objects").is_dir())
            .then_some(common)
        };
        Self { linked: linked(), workspace }
    }

    /// The real git folder that holds the workspace's config, if there is one.
    pub fn main_git_dir(&self) -> Option<PathBuf> {
        self.linked.clone().or_else(|| Some(self.workspace.join(".git")).filter(|dir| dir.is_dir()))
    }

    /// Where that git folder is in the tree, or would be.
    pub fn main_dir(&self) -> TreePath {
        TreePath::root().join(if self.linked.is_some() { LINKED } else { ".git" })
    }

    pub fn real(&self, path: &TreePath) -> PathBuf {
        match (&self.linked, path.below(&TreePath::root().join(LINKED))) {
            (Some(linked), Some(rest)) => linked.join(OsStr::from_bytes(rest)),
            _ => self.workspace.join(path.as_path()),
        }
    }

    /// Where `target`, written in `folder`, is in the tree. No link is looked at.
    fn resolve(&self, folder: &TreePath, target: &Path) -> Option<TreePath> {
        let mut real = PathBuf::new();
        for part in self.real(folder).join(target).components() {
            if part == Component::ParentDir {
                real.pop();
            } else {
                real.push(part);
            }
        }
        let below = |top: &Path| TreePath::new(real.strip_prefix(top).ok()?.as_os_str().as_bytes());
        below(&self.workspace).or_else(|| {
            Some(TreePath::root().join(LINKED).join(below(self.linked.as_ref()?)?.as_bytes()))
        })
    }

    /// The folder that holds the HEAD and index of the work tree `folder`, if it is one.
    pub fn checkout_of(&self, folder: &View) -> io::Result<Option<TreePath>> {
        Ok(match folder.kind(b".git")? {
            Some(Kind::Folder) => Some(folder.path().join(".git")),
            Some(Kind::File) => {
                let text = folder.read(b".git", 1 << 20).ok().flatten().unwrap_or_default();
                gitfile(&text)
                    .and_then(|target| self.resolve(folder.path(), target))
                    .filter(is_in_git)
            }
            _ => None,
        })
    }

    /// The work tree whose HEAD and index are in `checkout`, if that is in the tree.
    pub fn work_tree_of(&self, root: &View, checkout: &TreePath) -> io::Result<Option<TreePath>> {
        let configured = setting(&root.descend(checkout)?, "core.worktree")?;
        let configured =
            configured.and_then(|path| self.resolve(checkout, OsStr::from_bytes(&path).as_ref()));
        // A linked worktree's folder names the `.git` file of its work tree.
        let named = root.descend(checkout)?.read(b"gitdir", 1 << 20).ok().flatten();
        let named = named
            .and_then(|path| {
                self.resolve(checkout, OsStr::from_bytes(path.trim_ascii_end()).as_ref())
            })
            .map(|file| file.parent());
        for folder in
            configured.into_iter().chain(named).chain([checkout.parent(), TreePath::root()])
        {
            if self.checkout_of(&root.descend(&folder)?)?.as_ref() == Some(checkout) {
                return Ok(Some(folder));
            }
        }
        Ok(None)
    }

    /// The git folder of a change in one, and what the change is there.
    pub(crate) fn place(
        &self,
        change: &Change,
        trees: [&View; 2],
    ) -> io::Result<Option<(TreePath, Role)>> {
        let Some(at) = change.path.components().position(is_git_name) else { return Ok(None) };
        let names: Vec<&[u8]> = change.path.components().collect();
        let folder =
            |end: usize| names[..end].iter().fold(TreePath::root(), |path, name| path.join(name));
        let mut end = at + 1;
        // A submodule's git folder is under `modules`, by a name that may have slashes in it.
        for inner in at + 3..names.len() {
            if matches!(
                &names[end..inner],
                [b"modules", _, ..] | [b"worktrees", _, b"modules", _, ..]
            ) && is_git_dir(trees, &folder(inner))?
            {
                end = inner;
            }
        }
        let role = match &change.after {
            Some(Node::Symlink { .. } | Node::Special { .. })
                if role(&names[end..]) != Role::File(FileRole::Hook) =>
            {
                Role::File(FileRole::Redirect)
            }
            Some(Node::File { .. }) if end == names.len() => {
                let checkout = self.checkout_of(&trees[1].descend(&change.path.parent())?)?;
                // A new worktree needs a `commondir`, which is a redirect, so its pointer is one too.
                let is_sound = |checkout: &TreePath| {
                    common_dir(checkout) == *checkout
                        || trees[0]
                            .descend(checkout)
                            .and_then(|dir| dir.kind(b"commondir"))
                            .is_ok_and(|found| found.is_some())
                };
                Role::File(if checkout.as_ref().is_some_and(is_sound) {
                    FileRole::Config
                } else {
                    FileRole::Redirect
                })
            }
            _ if [&change.before, &change.after].into_iter().flatten().all(Node::is_folder) => {
                Role::Noise
            }
            _ => role(&names[end..]),
        };
        Ok(Some((folder(end), role)))
    }
}

fn is_git_dir(trees: [&View; 2], path: &TreePath) -> io::Result<bool> {
    for tree in trees {
        let folder = tree.descend(path)?;
        if folder.kind(b"HEAD")?.is_some() && folder.kind(b"objects")?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What a path below a git folder is for.
fn role(names: &[&[u8]]) -> Role {
    let is = |name: &[u8], word: &str| name.eq_ignore_ascii_case(word.as_bytes());
    match names {
        [.., last] if last.ends_with(b".lock") || last.ends_with(b".sample") => Role::Noise,
        [b"worktrees", _, rest @ ..] if !matches!(rest, [] | [b"objects" | b"packed-refs", ..]) => {
            role(rest)
        }
        [b"HEAD" | b"packed-refs"] | [b"refs", _, ..] | [b"logs", b"refs", b"stash"] => Role::Ref,
        [b"logs", ..] | [b"lfs", b"tmp", ..] | [b"info", b"refs"] => Role::Noise,
        [
            b"COMMIT_EDITMSG" | b"ORIG_HEAD" | b"FETCH_HEAD" | b"AUTO_MERGE" | b"REBASE_HEAD"
            | b"gc.pid" | b"gc.log",
        ] => Role::Noise,
        // Where names are case-folded, and in a folder that becomes a submodule's later, these work too.
        [.., last]
            if is(last, "commondir") || is(last, "alternates") || is(last, "http-alternates") =>
        {
            Role::File(FileRole::Redirect)
        }
        _ if names.iter().any(|name| is(name, "hooks")) => Role::File(FileRole::Hook),
        [b"objects", shard, _] if shard.len() == 2 => Role::Object,
        // `git maintenance` makes the second kind.
        [b"objects", b"pack", name]
            if name.starts_with(b"pack-") || name.starts_with(b"loose-") =>
        {
            Role::Object
        }
        [b"objects", _, ..] => Role::Noise,
        [b"index"] => Role::Index,
        [b"reftable", ..] => Role::Reftable,
        _ => Role::File(FileRole::Config),
    }
}

/// The folder that a checkout shares its refs, objects and config with.
pub(crate) fn common_dir(checkout: &TreePath) -> TreePath {
    if checkout.parent().name() == b"worktrees" {
        checkout.parent().parent()
    } else {
        checkout.clone()
    }
}

fn gitfile(text: &[u8]) -> Option<&Path> {
    Some(
        OsStr::from_bytes(
            text.strip_prefix(b"gitdir: ")?.trim_end_with(|end| end == '\n' || end == '\r'),
        )
        .as_ref(),
    )
}
