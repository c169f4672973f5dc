//! A task's copy on disk, and the lock under which it is read and written.

mod backend;
mod look;
mod names;
mod write;

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::rc::Rc;
use std::sync::Arc;

use kule_git::{Layout, Restamper, is_in_git};
use kule_keeper::Keeper;
use kule_sandbox::{AbsPath, Identity, Layers, Site, Tree};
use kule_tree::{
    At, Change, Contents, Dir, Exclusions, Generation, Hash, Lock, Node, Overrides, TreePath, View,
};
use serde::{Deserialize, Serialize};

pub(crate) use self::backend::Backend;
pub(crate) use self::look::Look;
pub use self::names::best_matches;
pub(crate) use self::write::Pen;
use crate::masking::Masker;
use crate::settings::CopySettings;
use crate::store::{Durability, unpack};
use crate::task::Standing;
use crate::trees::joined;
use crate::{Engine, Error, Result, Task, shown};

/// How a task's copy was made. It never changes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub backend: Backend,
    /// The workspace, and then a git folder that lies outside it.
    pub folders: Vec<(AbsPath, Generation)>,
    pub settings: CopySettings,
}

/// What a task's changes are measured from: its snapshot, but for these paths.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Base {
    pub overrides: Overrides,
    /// The commits whose changes it has taken in.
    pub commits: BTreeSet<String>,
}

/// A part of a task that has a base, and changes to review.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Area {
    Workspace,
    /// The home of its commands, or of the agent of this name.
    Home(String),
}

/// A task that no other command is committing, syncing, rewinding or removing.
pub(crate) struct Held<'a> {
    pub engine: &'a Engine,
    pub task: &'a Task,
    pub spec: Spec,
    pub area: Area,
    /// Empty in a home.
    pub snapshot: View,
    _locks: Rc<[Lock; 2]>,
}

const MARKED: &[u8] = b"has had conflict markers";

impl Engine {
    /// Locks a task, and first finishes what a crash left half done in it.
    pub(crate) fn hold<'a>(&'a self, task: &'a Task) -> Result<Held<'a>> {
        let open = || {
            let locks = [
                self.home.hold_off_gc()?,
                Lock::exclusive(&self.home.task(&task.id).join("lock"))?,
            ];
            let spec: Spec = unpack(&task.spec)?;
            let layers = spec
                .folders
                .iter()
                .map(|(real, generation)| self.home.snapshots(real).view(generation, None));
            io::Result::Ok(Held {
                engine: self,
                task,
                snapshot: joined(layers.collect::<io::Result<Vec<_>>>()?),
                spec,
                area: Area::Workspace,
                _locks: locks.into(),
            })
        };
        let held = open().map_err(|error| self.unusable(task, error))?;
        let standing = held.standing()?;
        if let Some(step) = standing.rewinding {
            self.front
                .notice(&format!("finishing task {}'s interrupted rewind to step {step}", task.id));
            held.rewind(step)?;
        }
        if standing.boot != self.epoch() {
            held.check_after_restart()?;
        }
        Ok(held)
    }

    fn unusable(&self, task: &Task, error: io::Error) -> Error {
        match error.kind() {
            _ if matches!(self.store.task(&task.id), Ok(None)) => removed(task),
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::InvalidData => {
                Error::new(
                    format!("task {} is damaged: {error}", task.id),
                    format!(
                        "restore Kule's home from a backup, or remove the task with `kule rm --force {}`",
                        task.id
                    ),
                )
            }
            _ => error.into(),
        }
    }

    /// Makes a task's folders, with a copy that equals its snapshot.
    pub(crate) fn lay_out(
        &self,
        folder: &AbsPath,
        spec: &Spec,
        top_modes: &[u32],
    ) -> io::Result<()> {
        fs::create_dir(folder).at(shown(folder))?;
        fs::create_dir(folder.join("scaffold"))?;
        for (number, ((real, generation), &mode)) in spec.folders.iter().zip(top_modes).enumerate()
        {
            let place = Places::of(folder, number);
            fs::create_dir_all(place.files())?;
            match spec.backend {
                Backend::Overlay => {
                    [place.work(), place.mount()].iter().try_for_each(fs::create_dir)?
                }
                Backend::Clone => self.home.snapshots(real).clone_into(
                    generation,
                    &Dir::open(&place.files())?,
                    &place.0,
                    &restamper(),
                    self.front.progress(),
                )?,
            }
            fs::set_permissions(place.files(), fs::Permissions::from_mode(mode | 0o700))?;
        }
        Ok(())
    }

    pub(crate) fn keeper(&self, folder: AbsPath, spec: &Spec) -> Keeper {
        let tree = |(number, (real, generation)): (usize, &(AbsPath, Generation))| {
            let place = Places::of(&folder, number);
            let lower = self
                .home
                .snapshots(real)
                .paths(generation)
                .iter()
                .filter_map(AbsPath::new)
                .collect();
            place.tree(spec.backend, lower)
        };
        let trees = spec.folders.iter().enumerate().map(tree).collect();
        Keeper {
            site: Site { trees, scaffold: folder.join("scaffold") },
            folder: folder.to_path_buf(),
        }
    }
}

impl Held<'_> {
    pub fn in_area(&self, area: Area) -> Self {
        let snapshot = if area == self.area { self.snapshot.clone() } else { View::default() };
        Self { area, snapshot, spec: self.spec.clone(), _locks: self._locks.clone(), ..*self }
    }

    /// Where the area's changes go.
    pub fn layout(&self) -> Layout {
        match self.area {
            Area::Workspace => self.spec.layout(),
            Area::Home(_) => {
                Layout { workspace: self.engine.user.home_inside().into(), linked: None }
            }
        }
    }

    /// A file of Kule's own, of which each area has one.
    pub fn file_of_area(&self, name: &str) -> AbsPath {
        self.folder().join(self.area.home().map_or(name.into(), |home| format!("{name}-{home}")))
    }

    pub fn base_id(&self) -> Result<Option<i64>> {
        match &self.area {
            Area::Workspace => Ok(self.standing()?.base),
            Area::Home(name) => self.engine.store.home_base(&self.task.id, name),
        }
    }

    pub fn base_view(&self) -> Result<View> {
        Ok(self.view(self.engine.store.base(self.base_id()?)?.overrides))
    }

    pub fn folder(&self) -> AbsPath {
        self.engine.home.task(&self.task.id)
    }

    pub fn standing(&self) -> Result<Standing> {
        self.engine.store.standing(&self.task.id)?.ok_or_else(|| removed(self.task))
    }

    pub fn contents(&self) -> Contents<'_> {
        Contents { blobs: &self.engine.home.blobs, snapshot: Some(&self.snapshot) }
    }

    /// The snapshot, but for these paths.
    pub fn view(&self, overrides: impl Into<Arc<Overrides>>) -> View {
        self.snapshot.with_overrides(overrides.into(), &self.engine.home.blobs)
    }

    pub fn keeper(&self) -> Keeper {
        self.engine.keeper(self.folder(), &self.spec)
    }

    /// Notes that Kule is about to write conflict markers in the copy.
    pub fn set_marked(&self) -> Result<()> {
        let store = &self.engine.store;
        store.transaction(Durability::Durable, || {
            store.add_marks(&self.task.id, &[Hash::of(MARKED)])
        })
    }

    pub fn was_marked(&self) -> Result<bool> {
        self.engine.store.has_mark(&self.task.id, Hash::of(MARKED))
    }

    /// Stores a base, and makes it the area's.
    pub fn set_base(&self, base: &Base) -> Result<()> {
        let store = &self.engine.store;
        let id = store.add_base(&self.task.id, &self.area, base)?;
        if self.area == Area::Workspace { store.set_base(&self.task.id, Some(id)) } else { Ok(()) }
    }
}

impl Area {
    pub fn home(&self) -> Option<&str> {
        if let Self::Home(name) = self { Some(name) } else { None }
    }

    /// The agent whose home it is.
    pub fn agent(&self) -> Option<&str> {
        self.home().filter(|name| *name != crate::home_layer::COMMANDS)
    }
}

impl Spec {
    pub fn layout(&self) -> Layout {
        let mut folders = self.folders.iter().map(|(real, _)| real.to_path_buf());
        Layout { workspace: folders.next().unwrap_or_default(), linked: folders.next() }
    }

    /// The paths of the workspace that are not in the copy, whatever the task puts there.
    pub fn unseen(&self) -> Vec<TreePath> {
        [&self.settings.skip[..], &self.settings.read_only].concat()
    }
}

impl CopySettings {
    /// What to leave out of the snapshot of one of a task's folders.
    pub fn exclusions(&self, tree: usize, masker: &Arc<Masker>) -> Exclusions {
        let own = |paths: &[TreePath]| if tree == 0 { paths.to_vec() } else { Vec::new() };
        Exclusions {
            mask: Some(masker.of_tree(tree)),
            skip: own(&self.skip),
            hollow: own(&self.read_only),
        }
    }
}

impl Base {
    pub fn take_in<'a>(&mut self, changes: impl IntoIterator<Item = &'a Change>) {
        apply(&mut self.overrides, changes);
    }

    /// For changes that no reconciler has fitted to this base, which `before` shows. A folder under `.git`
    /// is no effect, so they may lack those that they write in.
    pub fn take_in_unfitted<'a>(
        &mut self,
        before: &View,
        changes: impl Iterator<Item = &'a Change> + Clone,
    ) -> io::Result<()> {
        self.take_in(changes.clone());
        let written = changes.filter(|change| change.after.is_some() && is_in_git(&change.path));
        let folders: BTreeSet<TreePath> =
            written.flat_map(|change| change.path.ancestors()).filter(is_in_git).collect();
        for folder in folders {
            let kind = match self.overrides.get(&folder) {
                Some(node) => node.as_ref().map(Node::kind),
                None => before.descend(&folder.parent())?.kind(folder.name())?,
            };
            if kind.is_none() {
                self.overrides.insert(folder, Some(Node::Folder { mode: 0o755 }));
            }
        }
        Ok(())
    }
}

pub(crate) fn apply<'a>(overrides: &mut Overrides, changes: impl IntoIterator<Item = &'a Change>) {
    // Unlike one insertion after another, this takes a single pass. The last change to a path counts.
    let changes = changes.into_iter().map(|change| (change.path.clone(), change.after.clone()));
    overrides.append(&mut changes.collect());
}

pub(crate) fn restamper() -> Restamper {
    let Identity { uid, gid } = Identity::inside();
    Restamper { uid, gid }
}

/// The copy of a task's workspace, if that is a clone.
pub(crate) fn clone_of(task: &AbsPath) -> AbsPath {
    Places::of(task, 0).files()
}

fn removed(task: &Task) -> Error {
    Error::new(format!("task {} has been removed", task.id), "`kule list` shows the tasks")
}

/// The folders behind the copy of one of a task's folders.
struct Places(AbsPath);

impl Places {
    fn of(task: &AbsPath, tree: usize) -> Self {
        Self(task.join(if tree == 0 { "copy" } else { "git" }))
    }

    /// The overlay's upper layer, or the whole clone.
    fn files(&self) -> AbsPath {
        self.0.join("files")
    }

    fn work(&self) -> AbsPath {
        self.0.join("work")
    }

    fn mount(&self) -> AbsPath {
        self.0.join("mount")
    }

    fn rename_journal(&self) -> AbsPath {
        self.0.join("renaming")
    }

    /// Opens the files even if the task has taken away the right to.
    fn open(&self) -> io::Result<Dir> {
        Dir::open(&self.0)?.lending().enter(b"files").at(shown(&self.files()))
    }

    fn tree(&self, backend: Backend, lower: Vec<AbsPath>) -> Tree {
        match backend {
            Backend::Overlay => Tree {
                view: self.mount(),
                overlay: Some(Layers {
                    lower,
                    upper: self.files(),
                    work: self.work(),
                    rename_journal: self.rename_journal(),
                }),
            },
            Backend::Clone => Tree { view: self.files(), overlay: None },
        }
    }
}
