//! What a task wrote in its homes. Each is an area of the task, reviewed and committed as its copy is.

mod landing;
mod seed;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kule_sandbox::{AbsPath, HAS_NAMESPACES};
use kule_tree::{
    Admit, At, Candidates, Change, Dir, Hashes, Node, Scan, Scope, TreePath, View, scan,
};

pub(crate) use self::landing::{Landing, reason};
use crate::copy::{Area, Held};
use crate::restore::{put_back, to_roll_back};
use crate::steps::named_paths;
use crate::{Commit, Engine, Error, Happening, Place, Result, Review, Task, shown};

/// The home of all runs but an agent's.
pub(crate) const COMMANDS: &str = "commands";

const KEPT: &str = "kept";

impl Engine {
    /// One for each of the task's homes that has changes.
    pub fn review_homes(&self, task: &Task) -> Result<Vec<Review>> {
        let mut reviews = Vec::new();
        for home in self.hold(task)?.homes() {
            let look = home.look()?;
            if !look.meaning.is_empty() {
                reviews.push(home.review(look, Vec::new())?);
            }
        }
        Ok(reviews)
    }

    /// Throws away the changes at or under `paths`, or all if there are none. Returns their paths.
    pub fn discard_in_homes(
        &self,
        task: &Task,
        only: Option<&Area>,
        paths: &[TreePath],
    ) -> Result<Vec<TreePath>> {
        let mut homes = self.hold(task)?.homes();
        homes.retain(|home| only.is_none_or(|area| home.area == *area));
        let looks = homes.iter().map(Held::look).collect::<Result<Vec<_>>>()?;
        let is_unmatched = |path: &&TreePath| {
            looks.iter().all(|look| to_roll_back(look, std::slice::from_ref(path)).is_empty())
        };
        if let Some(path) = paths.iter().find(is_unmatched) {
            return Err(no_change_at(task, path));
        }
        let mut discarded = Vec::new();
        for (home, look) in homes.iter().zip(&looks) {
            let changes = to_roll_back(look, paths);
            discarded.extend(named_paths(&changes).cloned());
            put_back(&home.pen()?, changes)?;
        }
        if !discarded.is_empty() {
            self.store.note(&task.id, &Happening::HomeDiscard { files: discarded.len() })?;
        }
        Ok(discarded)
    }

    /// The task's newest commit to the user's home, or the newest of any task.
    pub fn find_home_commit(&self, task: Option<&str>, place: &Place) -> Result<Commit> {
        let task = task.map(|typed| self.find_committer(typed, place)).transpose()?;
        let commits = self.store.commits_of(task.as_deref().unwrap_or_default())?;
        commits
            .into_iter()
            .find(|commit| commit.area != Area::Workspace && !commit.undone)
            .ok_or_else(|| {
                let whose = task.map_or("no task has applied anything".into(), |id| {
                    format!("task {id} has applied nothing")
                });
                Error::new(format!("{whose} to your home"), "`kule history` lists the commits")
            })
    }

    /// A path that the user typed, as a path in their home. A relative one starts there.
    pub fn path_in_home(&self, typed: &Path) -> Result<TreePath> {
        let (home, spelled) = (self.user.home_inside(), std::env::home_dir().unwrap_or_default());
        let rest =
            [home, &spelled, "~".as_ref()].into_iter().find_map(|top| typed.strip_prefix(top).ok());
        let names =
            rest.unwrap_or(typed).components().filter(|name| *name != std::path::Component::CurDir);
        TreePath::new(names.collect::<PathBuf>().as_os_str().as_encoded_bytes()).ok_or_else(|| {
            Error::new(
                format!("`{}` is not in your home", shown(typed)),
                "give a path such as .bashrc or ~/.config/app",
            )
        })
    }
}

pub fn no_change_at(task: &Task, path: &TreePath) -> Error {
    Error::new(
        format!("task {} has no change at {path} in its home", task.id),
        format!(
            "`kule home status {}` lists them; caches and histories are never offered",
            task.id
        ),
    )
}

impl<'a> Held<'a> {
    pub fn home_folder(&self, name: &str) -> AbsPath {
        self.folder().join("homes").join(name)
    }

    /// Opens a home even if the task has taken away the right to.
    pub fn open_home(&self, name: &str) -> io::Result<Dir> {
        Dir::open(&self.home_folder(""))?
            .lending()
            .enter(name.as_bytes())
            .at(shown(&self.home_folder(name)))
    }

    fn homes(&self) -> Vec<Held<'a>> {
        let entries = std::fs::read_dir(self.home_folder("")).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names.into_iter().map(|name| self.in_area(Area::Home(name))).collect()
    }

    /// The paths that have changed in any of the task's homes.
    pub fn home_changes(&self) -> Result<Vec<TreePath>> {
        let mut paths = Vec::new();
        for home in self.homes() {
            let meaning = home.look()?.meaning;
            paths.extend(named_paths(&meaning.files).cloned());
            let changed =
                meaning.repositories.into_iter().filter(|repository| repository.has_effects());
            paths.extend(changed.map(|repository| repository.dir));
        }
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// These paths of this home are an agent's own, which Kule keeps by other means.
    pub fn leave_out_of_review(&self, paths: &[PathBuf]) -> io::Result<()> {
        let (file, list) = (
            self.file_of_area(KEPT),
            paths.iter().map(|path| path.as_os_str().as_bytes()).collect::<Vec<_>>().join(&0),
        );
        if std::fs::read(&file).unwrap_or_default() == list {
            Ok(())
        } else {
            std::fs::write(file, list)
        }
    }

    pub fn scan_home(&self, name: &str, base: &View, hashes: &Hashes) -> Result<Scan> {
        let (copy, home) = (View::plain(self.open_home(name)?), self.engine.user.home_inside());
        let kept = std::fs::read(self.file_of_area(KEPT)).unwrap_or_default();
        let kept = kept.split(|&byte| byte == 0).map(|path| Path::new(OsStr::from_bytes(path)));
        let copied: Vec<&Path> = self
            .spec
            .folders
            .iter()
            .filter_map(|(real, _)| real.strip_prefix(home).ok())
            .chain(kept)
            .collect();
        let mut found = scan(
            base,
            &copy,
            Candidates::Everything,
            &Offered(&copied),
            &self.engine.home.blobs,
            hashes,
        )?;
        // Without mounts, these stand in for them. In the real home they would be loops, or lead into a task.
        let is_stand_in = |change: &Change| match &change.after {
            Some(Node::Symlink { target }) => {
                let target = Path::new(OsStr::from_bytes(target));
                let real = AbsPath::real(home.join(change.path.as_path()));
                target.starts_with(&self.engine.home.root)
                    || real.is_ok_and(|real| *real == *target)
            }
            _ => false,
        };
        found.changes.retain(|change| HAS_NAMESPACES || !is_stand_in(change));
        // The sandbox mounts files on sockets, and a program's own ends with its run.
        let socket = Some(Node::Special { kind: kule_tree::Kind::Socket });
        found.changes.retain(|change| change.before.is_some() || change.after != socket);
        Ok(Scan { changes: without_bare_folders(found.changes), ignored: Vec::new() })
    }
}

/// Holds where the workspace, and an agent's own files, lie in the home.
#[derive(Clone, Copy)]
struct Offered<'a>(&'a [&'a Path]);

impl Scope for Offered<'_> {
    fn enter(&self, _: &View, _: &View) -> io::Result<Self> {
        Ok(*self)
    }

    fn admit(&self, path: &TreePath, _: bool, _: bool) -> io::Result<Admit> {
        let is_offered =
            kule_tools::is_offered(path.as_path()) && !self.0.contains(&path.as_path());
        Ok(if is_offered { Admit::Compare } else { Admit::Ignore })
    }
}

/// The sandbox makes folders to mount on, and programs make them in passing. So only those that lead to a file count.
fn without_bare_folders(changes: Vec<Change>) -> Vec<Change> {
    let mut kept: Vec<Change> = Vec::new();
    for change in changes.into_iter().rev() {
        let sides = [&change.before, &change.after];
        let is_only_folder = sides.into_iter().flatten().all(Node::is_folder);
        let leads_on = kept.last().is_some_and(|next| next.path.starts_with(&change.path));
        if !is_only_folder
            || kule_git::is_in_git(&change.path)
            || (leads_on && sides.contains(&&None))
        {
            kept.push(change);
        }
    }
    kept.reverse();
    kept
}
