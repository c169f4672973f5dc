//! What each path in a git folder is for.

use std::io;

use kule_tree::{Change, Node, TreePath, View};

use crate::Layout;
use crate::layout::{common_dir, is_git_name};
use crate::refs::UNDER_WAY;
use crate::split::SHARED;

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

impl Layout {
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
        let sides = || [&change.before, &change.after].into_iter().flatten();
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
            _ if sides().all(Node::is_folder) => Role::Noise,
            // With rerere on, every commit leaves this empty list of conflicts.
            _ if change.path.name() == b"MERGE_RR"
                && sides().all(|node| matches!(node, Node::File { size: 0, .. })) =>
            {
                Role::Noise
            }
            // `git am --abort` goes back to it, and deletes the branch if there is none.
            _ if change.path.name() == ORIG_HEAD
                && is_applying(trees[1], &change.path.parent())? =>
            {
                Role::File(FileRole::Config)
            }
            _ => role(&names[end..]),
        };
        Ok(Some((folder(end), role)))
    }
}

/// Where Git LFS keeps the content that commits point to.
pub const LFS: &str = "lfs";

pub(crate) const ORIG_HEAD: &[u8] = b"ORIG_HEAD";

/// Whether `path`, in the git folder `dir`, belongs with the refs and index that it was written with.
pub fn goes_with_refs(dir: &TreePath, path: &TreePath) -> bool {
    let others = ["MERGE_", "BISECT_", "SQUASH_MSG", "ORIG_HEAD", "sequencer", "shallow", LFS];
    let top = top_name(dir, path);
    UNDER_WAY.iter().chain(&others).any(|start| top.starts_with(start.as_bytes()))
}

/// The first name of `path` within its checkout of the git folder `dir`.
pub(crate) fn top_name<'a>(dir: &TreePath, path: &'a TreePath) -> &'a [u8] {
    let mut names = path.below(dir).unwrap_or_default().split(|&byte| byte == b'/');
    let top =
        names.next().and_then(|top| if top == b"worktrees" { names.nth(1) } else { Some(top) });
    top.unwrap_or_default()
}

fn is_applying(tree: &View, checkout: &TreePath) -> io::Result<bool> {
    Ok(tree.descend(&checkout.join("rebase-apply"))?.kind(b"applying")?.is_some())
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
        [.., last] if last.ends_with(b".lock") || *last == b".DS_Store" => Role::Noise,
        [b"worktrees", _, rest @ ..] if !matches!(rest, [] | [b"objects" | b"packed-refs", ..]) => {
            role(rest)
        }
        [b"HEAD" | b"packed-refs"] | [b"refs", _, ..] | [b"logs", b"refs", b"stash"] => Role::Ref,
        [.., last] if last.ends_with(b".sample") => Role::Noise,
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
        // It is read with the index that names it.
        [name] if name.starts_with(SHARED.as_bytes()) => Role::Noise,
        [b"reftable", ..] => Role::Reftable,
        _ => Role::File(FileRole::Config),
    }
}
