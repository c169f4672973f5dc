//! Where a tree's git folders are.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use kule_tree::{Dir, Kind, TreePath, View};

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

pub(crate) fn is_git_name(name: &[u8]) -> bool {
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

    /// Whether the workspace's `.git` leads to a git folder that is not in the tree.
    pub fn lacks_git_dir(&self) -> bool {
        let pointer = self.workspace.join(".git");
        let text = fs::read(&pointer).unwrap_or_default();
        let real = gitfile(&text).map_or(pointer, |path| self.workspace.join(path)).canonicalize();
        self.linked.is_none() && real.is_ok_and(|real| !real.starts_with(&self.workspace))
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

    /// The worktrees that were added to the workspace's repository, and lie in the tree.
    pub(crate) fn linked_work_trees(&self, root: &View) -> io::Result<Vec<TreePath>> {
        let folder = self.main_dir().join("worktrees");
        let names = root.descend(&folder)?.names()?;
        names
            .iter()
            .filter_map(|name| self.work_tree_of(root, &folder.join(name)).transpose())
            .collect()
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
