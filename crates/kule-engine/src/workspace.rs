//! Which folder a command is about.

use std::path::{Path, PathBuf};

use kule_git::Layout;
use kule_sandbox::without_dots;
use kule_tree::TreePath;

use crate::{Engine, Error, Result, shown};

/// Where the user stands.
#[derive(Clone, Debug)]
pub struct Place {
    /// With links resolved.
    pub current: PathBuf,
    /// The enclosing git work tree, if there is one that could be a workspace.
    work_tree: Option<PathBuf>,
}

impl Engine {
    pub fn place(&self) -> Result<Place> {
        let gone = |error| {
            Error::new(
                format!("cannot find the current folder: {error}"),
                "change to a folder that exists",
            )
        };
        Ok(self.place_at(std::env::current_dir().map_err(gone)?))
    }

    /// Where a user would stand in this folder.
    pub fn place_in(&self, folder: &Path) -> Result<Place> {
        Ok(self.place_at(self.checked_workspace(folder)?))
    }

    fn place_at(&self, current: PathBuf) -> Place {
        let is_work_tree =
            |folder: &&Path| folder.join(".git").is_file() || folder.join(".git/HEAD").exists();
        // A repository of dotfiles makes the whole home a work tree.
        let work_tree =
            current.ancestors().find(is_work_tree).filter(|top| self.objection(top).is_none());
        Place { work_tree: work_tree.map(Path::to_owned), current }
    }

    /// How git in a task falls short of git in its workspace.
    pub(crate) fn git_shortfall(&self, layout: &Layout) -> Option<&'static str> {
        Some(if self.place_at(layout.workspace.clone()).workspace() != layout.workspace {
            "the task has no git, since this folder is only a part of a repository"
        } else if layout.lacks_git_dir() {
            "the task has no git, since .git leads out of this folder"
        } else if layout.main_git_dir()?.join("reftable").is_dir() {
            "the task's git commits will stay in it, since Kule cannot write refs in the reftable format"
        } else if layout.main_git_dir()?.join("objects/info/alternates").exists() {
            "the repository borrows objects, which git in the task has only after `kule tools add` of their folder"
        } else {
            return None;
        })
    }

    /// The nearest enclosing workspace that has tasks, or else the one that a new task would get.
    pub fn workspace_here(&self, place: &Place) -> Result<PathBuf> {
        Ok(self
            .tasks_here(place)?
            .pop()
            .map_or_else(|| place.workspace().to_owned(), |task| task.workspace))
    }

    /// Resolves a folder that is to be a workspace.
    pub(crate) fn checked_workspace(&self, folder: &Path) -> Result<PathBuf> {
        let refuse = |why: &str| {
            Error::new(
                format!("{} {why}", shown(folder)),
                "run Kule in a project's own folder, or name one: `kule new FOLDER`",
            )
        };
        let real = folder.canonicalize().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => refuse("does not exist"),
            _ => refuse(&format!("cannot be opened: {error}")),
        })?;
        self.objection(&real).map_or(Ok(real), |why| Err(refuse(why)))
    }

    pub(crate) fn objection(&self, folder: &Path) -> Option<&'static str> {
        let is_system = [
            "/usr",
            "/etc",
            "/tmp",
            "/var",
            "/var/tmp",
            "/run",
            "/private",
            "/private/etc",
            "/private/tmp",
            "/private/var",
        ]
        .iter()
        .any(|system| folder == Path::new(system))
            || ["/proc", "/sys"].iter().any(|kernel| folder.starts_with(kernel))
            || Path::new("/dev/shm").starts_with(folder);
        Some(match &self.user.home {
            _ if !folder.is_dir() => "is not a folder",
            Some(home) if home == folder => "is your home folder, which cannot be a workspace",
            Some(home) if home.starts_with(folder) => {
                "holds your home folder, so it cannot be a workspace"
            }
            _ if self.home.root.starts_with(folder) => {
                "holds Kule's home, so it cannot be a workspace"
            }
            _ if folder.starts_with(&self.home.root) => {
                "is in Kule's home, so it cannot be a workspace"
            }
            _ if is_system => "is a folder of the system, which cannot be a workspace",
            _ if folder.iter().any(|name| name == ".git") => {
                "is inside a git folder, so it cannot be a workspace"
            }
            _ => return None,
        })
    }
}

impl Place {
    /// The workspace that a new task gets.
    pub fn workspace(&self) -> &Path {
        self.work_tree.as_deref().unwrap_or(&self.current)
    }

    /// The folders whose tasks count as this folder's, nearest first.
    pub(crate) fn enclosing(&self) -> impl Iterator<Item = &Path> {
        self.current
            .ancestors()
            .take_while(|folder| self.work_tree.as_ref().is_none_or(|top| folder.starts_with(top)))
    }

    /// The current folder if it is in `workspace`, and else the top of that.
    pub fn within<'a>(&'a self, workspace: &'a Path) -> &'a Path {
        if self.current.starts_with(workspace) { &self.current } else { workspace }
    }

    pub fn absolute(&self, typed: &Path) -> PathBuf {
        without_dots(&self.current.join(typed))
    }

    /// A path that the user typed for something outside the workspace. A shell leaves the `~` in `--read=~/x` alone.
    pub fn outside(&self, typed: &Path) -> PathBuf {
        match typed.strip_prefix("~").ok().zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.current.join(typed),
        }
    }

    /// A path that the user typed, as a path in `workspace`. It need not exist, and no link in the workspace is followed.
    pub fn path_in(&self, workspace: &Path, typed: &Path) -> Result<TreePath> {
        let path = without_dots(&self.within(workspace).join(typed));
        // The workspace itself may have been reached through a link.
        let is_top =
            |top: &&Path| *top == workspace || top.canonicalize().is_ok_and(|top| top == workspace);
        let rest =
            path.ancestors().filter(is_top).last().and_then(|top| path.strip_prefix(top).ok());
        rest.filter(|_| !typed.as_os_str().is_empty())
            .and_then(|rest| TreePath::new(rest.as_os_str().as_encoded_bytes()))
            .ok_or_else(|| {
                Error::new(
                    format!("`{}` is not in the workspace {}", shown(typed), shown(workspace)),
                    "give a path inside it, starting from the current folder",
                )
            })
    }
}
