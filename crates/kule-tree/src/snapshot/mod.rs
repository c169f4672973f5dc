//! The frozen copy of a workspace that its tasks share.
//!
//! A generation is a full layer and at most one cumulative delta. Neither changes once published.

mod build;
mod caches;
mod clone;
mod manifest;
mod survey;

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::build::Builder;
pub use self::build::{Copied, Restamp};
pub use self::clone::list_changed_in_clone;
use self::manifest::{Entry, Manifest};
pub use self::manifest::{LeftOut, Why};
use self::survey::{Recorded, Survey};
use crate::context::present;
use crate::{At, Dir, Listing, Lock, Mask, Progress, TreePath, View, random_hex, remove_tree};

/// The layers of one workspace.
pub struct Snapshots {
    root: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generation {
    pub full: String,
    pub delta: Option<String>,
}

pub struct Request<'a> {
    pub workspace: &'a Dir,
    pub exclusions: &'a Exclusions,
    /// Asked about a big build cache, with its size, where the disk has no reflinks.
    pub keep_cache: &'a dyn Fn(&TreePath, u64) -> bool,
    pub restamp: &'a dyn Restamp,
    /// Names this boot of the machine. Layers are not synced, so one from another boot is checked once.
    pub boot: &'a str,
    pub progress: &'a Progress,
}

/// What of a folder its tasks do not see.
#[derive(Clone, Debug, Default)]
pub struct Exclusions {
    pub mask: Option<Arc<dyn Mask>>,
    pub skip: Vec<TreePath>,
    /// Folders that are copied empty.
    pub hollow: Vec<TreePath>,
}

pub struct Taken {
    pub generation: Generation,
    pub left_out: Vec<LeftOut>,
    /// An older generation is no longer the newest, and may be unused now.
    pub replaces_another: bool,
}

const TREE: &str = "tree";
const DRAFT: &str = "draft";
const CURRENT: &str = "current";

/// A delta this small is worth having even over a tiny workspace.
const SMALL_DELTA: usize = 64;
/// Copying this much costs about as much as making one entry. So a few huge files are not copied again for the sake of many small ones.
const BYTES_FOR_ENTRY: u64 = 64 << 10;

impl Snapshots {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Returns a generation equal to the workspace, copying only what the last one lacks.
    pub fn take(&self, request: &Request<'_>) -> io::Result<Taken> {
        fs::create_dir_all(&self.root).at(self.root.display())?;
        let _lock = Lock::exclusive(&self.root.join("lock"))?;
        let survey = Survey::new(request.workspace, request.exclusions)?;
        let current = self.current();
        if let Some(current) = &current
            && let Some(taken) = self.extend(current, &survey, request)?
        {
            return Ok(taken);
        }
        let mut entries = survey.differences(Recorded::default())?;
        self.trim_caches(&mut entries, request);
        let full = self.publish(&mut entries, None, &[], request)?;
        self.make_current(Generation { full, delta: None }, manifest::left_out(&entries, &[]))
    }

    /// Reuses the full layer, unless it is damaged or too far from the workspace.
    fn extend(
        &self,
        current: &Generation,
        survey: &Survey<'_>,
        request: &Request<'_>,
    ) -> io::Result<Option<Taken>> {
        let Some((full, tree)) = self.open_layer(&current.full) else { return Ok(None) };
        let settled = self.root.join(&current.full).join("settled");
        let distrust = full.boot != request.boot && !settled.exists();
        let mut entries =
            survey.differences(Recorded { entries: &full.entries, tree: Some(&tree), distrust })?;
        if distrust {
            if survey.found_damage() {
                return Ok(None);
            }
            fs::write(&settled, "").at(settled.display())?;
        }
        self.trim_caches(&mut entries, request);
        let is_over = |most: usize| manifest::count(&entries) > most;
        let for_bytes = || (manifest::space(&full.entries, &[]) / BYTES_FOR_ENTRY) as usize;
        let is_far =
            is_over(SMALL_DELTA) && is_over((manifest::count(&full.entries) + for_bytes()) / 4);
        if is_far || (!crate::os::HAS_WHITEOUTS && is_over(0)) {
            return Ok(None);
        }

        let previous = current.delta.as_deref().and_then(|id| self.open_layer(id));
        let previous = previous.as_ref().filter(|(manifest, _)| manifest.boot == request.boot);
        let previous = previous.map(|(manifest, tree)| Recorded {
            entries: &manifest.entries,
            tree: Some(tree),
            distrust: false,
        });
        let delta = match previous {
            _ if entries.is_empty() => None,
            Some(previous) if survey.are_recorded(&entries, &TreePath::root(), previous) => {
                entries = previous.entries.to_vec();
                current.delta.clone()
            }
            _ => Some(self.publish(&mut entries, previous, &full.entries, request)?),
        };
        let generation = Generation { full: current.full.clone(), delta };
        self.make_current(generation, manifest::left_out(&entries, &full.entries)).map(Some)
    }

    fn trim_caches(&self, entries: &mut [Entry], request: &Request<'_>) {
        let is_free = || {
            Dir::open(&self.root)
                .is_ok_and(|to| build::has_reflinks(&View::plain(request.workspace.clone()), &to))
        };
        caches::trim(entries, &TreePath::root(), &|path, bytes| {
            is_free() || (request.keep_cache)(path, bytes)
        });
    }

    /// Adds to `listing` the paths where the workspace may differ from a generation. Returns those that no task may see.
    pub fn list_changed(
        &self,
        generation: &Generation,
        workspace: &Dir,
        exclusions: &Exclusions,
        listing: &mut Listing,
    ) -> io::Result<Vec<LeftOut>> {
        let (delta, full) = self.entries(generation)?;
        let mut now = Survey::new(workspace, exclusions)?
            .differences(Recorded { entries: &full, ..Recorded::default() })?;
        caches::trim(&mut now, &TreePath::root(), &|_, _| false);
        survey::mark_unreadable(&mut now, workspace);
        manifest::list(&delta, listing);
        manifest::list(&now, listing);
        Ok(manifest::left_out(&now, &full))
    }

    /// The entries of a generation's delta and of its full layer.
    fn entries(&self, generation: &Generation) -> io::Result<(Vec<Entry>, Vec<Entry>)> {
        let damaged = || {
            io::Error::new(ErrorKind::InvalidData, "the record of the task's snapshot is damaged")
        };
        let read = |id: &String| {
            manifest::read(&self.root.join(id)).map(|manifest| manifest.entries).ok_or_else(damaged)
        };
        Ok((
            generation.delta.as_ref().map(read).transpose()?.unwrap_or_default(),
            read(&generation.full)?,
        ))
    }

    /// Builds a layer over the entries `below`, and gives it a name only when it is whole.
    fn publish(
        &self,
        entries: &mut [Entry],
        previous: Option<Recorded<'_>>,
        below: &[Entry],
        request: &Request<'_>,
    ) -> io::Result<String> {
        let root = Dir::open(&self.root)?;
        remove_tree(&root, DRAFT.as_bytes())?;
        let id = random_hex(8)?;
        let mut build = || {
            let tree = root.create_dir(DRAFT.as_bytes())?.create_dir(TREE.as_bytes())?;
            Builder::new(
                View::plain(request.workspace.clone()).masked(request.exclusions.mask.clone()),
                request.restamp,
                request.progress,
            )
            .layer(entries, &tree, previous.unwrap_or_default(), below)?;
            manifest::write(&self.root.join(DRAFT), request.boot, entries)?;
            fs::rename(self.root.join(DRAFT), self.root.join(&id))
        };
        build().inspect_err(|_| drop(remove_tree(&root, DRAFT.as_bytes())))?;
        Ok(id)
    }

    fn open_layer(&self, id: &str) -> Option<(Manifest, Dir)> {
        Some((
            manifest::read(&self.root.join(id))?,
            Dir::open(&self.root.join(id).join(TREE)).ok()?.lending(),
        ))
    }

    fn current(&self) -> Option<Generation> {
        let names =
            fs::read_link(self.root.join(CURRENT)).ok()?.into_os_string().into_string().ok()?;
        let mut names = names.split('+').map(str::to_owned);
        Some(Generation { full: names.next()?, delta: names.next() })
    }

    // A symlink's text is written in one step, so this record is never partial.
    fn make_current(&self, generation: Generation, left_out: Vec<LeftOut>) -> io::Result<Taken> {
        let last = self.current();
        if last.as_ref() != Some(&generation) {
            let path = self.root.join(CURRENT);
            present(fs::remove_file(&path))?;
            let names: Vec<&str> = generation.layers().rev().collect();
            std::os::unix::fs::symlink(names.join("+"), &path).at(path.display())?;
        }
        Ok(Taken {
            replaces_another: last.is_some_and(|last| {
                last.layers().any(|old| generation.layers().all(|new| new != old))
            }),
            generation,
            left_out,
        })
    }

    /// The folders to stack for a generation, topmost first.
    pub fn paths(&self, generation: &Generation) -> Vec<PathBuf> {
        generation.layers().map(|id| self.root.join(id).join(TREE)).collect()
    }

    /// A generation's layers, under `upper` if there is one.
    pub fn view(&self, generation: &Generation, upper: Option<Dir>) -> io::Result<View> {
        let lower = self.paths(generation).into_iter().map(|path| Ok(Dir::open(&path)?.lending()));
        Ok(View::layered(upper.map(Ok).into_iter().chain(lower).collect::<io::Result<_>>()?))
    }

    /// Moves to `trash` the layers that are not pinned. The newest stay, so that the next task starts fast.
    pub fn discard_unpinned(&self, pinned: &[Generation], trash: &Path) -> io::Result<()> {
        let current = self.current();
        let kept: HashSet<&str> =
            pinned.iter().chain(&current).flat_map(Generation::layers).collect();
        for entry in fs::read_dir(&self.root).at(self.root.display())? {
            let entry = entry?;
            if entry.file_type()?.is_dir()
                && !kept.iter().any(|id| id.as_bytes() == entry.file_name().as_bytes())
            {
                fs::rename(entry.path(), trash.join(random_hex(8)?)).at(entry.path().display())?;
            }
        }
        Ok(())
    }
}

impl Generation {
    fn layers(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.delta.iter().chain([&self.full]).map(String::as_str)
    }
}
