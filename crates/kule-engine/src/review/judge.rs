//! Putting changes to the policy.

use kule_git::{Entry, FileRole, Globs};
use kule_policy::{Context, FileEffect, FileKind, GitEffect, GitKind, Judgement, Policy};
use kule_tree::{Change, Node, TreePath};

use crate::Result;

pub(crate) struct Judge {
    pub policy: Policy,
    /// Differs if the policy's text does, or Kule itself.
    pub stamp: kule_tree::Hash,
    /// The paths that the user has allowed for good.
    pub allowed: Globs,
    pub context: Context,
}

const SETUID: u32 = 0o4000;
const SETGID: u32 = 0o2000;

impl Judge {
    /// `origin` is what a moved file was. A new folder `inherits_setgid` from the one that holds it.
    pub fn file(
        &self,
        Change { path, before, after }: &Change,
        origin: Option<&Node>,
        inherits_setgid: bool,
    ) -> Result<Judgement> {
        use kule_policy::Change::{Created, Deleted, Modified};
        let Some(new) = after else {
            return self.path(
                path,
                Deleted,
                before.as_ref().map_or(FileKind::File, kind),
                false,
                false,
            );
        };
        let old = before.as_ref().filter(|old| old.kind() == new.kind());
        let (was, now) =
            (old.or(origin).and_then(Node::mode).unwrap_or(0), new.mode().unwrap_or(0));
        let harmless =
            if new.is_folder() { was | if inherits_setgid { SETGID } else { 0 } } else { 0 };
        let (gains_exec, setid) = (
            !new.is_folder() && now & 0o111 != 0 && was & 0o111 == 0,
            now & (SETUID | SETGID) & !harmless != 0,
        );
        let judgement = self.path(
            path,
            if old.is_some() { Modified } else { Created },
            kind(new),
            gains_exec,
            setid,
        )?;
        match before {
            Some(swapped) if old.is_none() => {
                Ok(judgement.and(self.path(path, Deleted, kind(swapped), false, false)?))
            }
            _ => Ok(judgement),
        }
    }

    /// Judges what a commit or the index holds as if it were a change to the file.
    pub fn held(
        &self,
        path: &TreePath,
        old: Option<Entry>,
        new: Option<Entry>,
    ) -> Result<Judgement> {
        let node = |entry: Entry| match entry {
            // A submodule points at code from elsewhere, as a link does.
            _ if entry.is_symlink() || entry.is_submodule() => Node::Symlink { target: "".into() },
            _ => Node::File {
                mode: if entry.is_executable() { 0o755 } else { 0o644 },
                size: 0,
                hash: kule_tree::Hash([0; 32]),
            },
        };
        self.file(
            &Change { path: path.clone(), before: old.map(node), after: new.map(node) },
            None,
            false,
        )
    }

    pub fn git_file(&self, role: FileRole, path: &TreePath) -> Result<Judgement> {
        self.git(git_kind(role), path.name(), false, false)
    }

    pub fn git(
        &self,
        kind: GitKind,
        name: &[u8],
        forward: bool,
        contents_pass: bool,
    ) -> Result<Judgement> {
        Ok(self
            .policy
            .judge_git(&GitEffect { kind, name, forward, contents_pass }, &self.context)?)
    }

    fn path(
        &self,
        path: &TreePath,
        change: kule_policy::Change,
        kind: FileKind,
        gains_exec: bool,
        setid: bool,
    ) -> Result<Judgement> {
        let judgement = self.policy.judge_file(
            &FileEffect { path: path.as_bytes(), change, kind, gains_exec, setid },
            &self.context,
        )?;
        Ok(if self.allowed.cover(path, kind == FileKind::Folder) {
            self.policy.lift(judgement)
        } else {
            judgement
        })
    }
}

pub(super) fn git_kind(role: FileRole) -> GitKind {
    match role {
        FileRole::Hook => GitKind::Hook,
        FileRole::Redirect => GitKind::Redirect,
        FileRole::Config => GitKind::Config,
    }
}

fn kind(node: &Node) -> FileKind {
    match node {
        Node::File { .. } => FileKind::File,
        Node::Folder { .. } => FileKind::Folder,
        Node::Symlink { .. } => FileKind::Symlink,
        Node::Special { .. } => FileKind::Special,
    }
}
