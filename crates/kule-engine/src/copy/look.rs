//! Freezing what a copy holds now, and reading what that means.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use itertools::Itertools;
use kule_git::{Ignores, Repository, UserConfig, read_repositories};
use kule_tree::{
    Candidates, Change, Cursor, Hash, Hashes, Ignored, Listing, Lock, Overrides, Scan, TreePath,
    View, list_changed_in_clone, scan, try_map_with,
};

use super::{Area, Backend, Base, Held, Places, apply};
use crate::masking::is_masked;
use crate::trees::{joined, top_of};
use crate::{Pending, Result};

/// A copy at one moment. All the content that it names is in the blobs or the snapshot.
pub(crate) struct Look {
    pub base_id: Option<i64>,
    pub base: Base,
    pub before: View,
    /// The copy as overrides of the snapshot, leaving aside what is ignored.
    pub state: Arc<Overrides>,
    pub after: View,
    pub ignored: Vec<Ignored>,
    /// From the base to the copy.
    pub meaning: Meaning,
    pub digest: String,
    pub config: UserConfig,
    pub hashes: Hashes,
}

/// Changes, with those under `.git` read as what they do to each repository.
pub(crate) struct Meaning {
    pub files: Vec<Change>,
    pub repositories: Vec<Repository>,
}

impl Held<'_> {
    pub fn look(&self) -> Result<Look> {
        self.look_including(&[])
    }

    /// Looks at `included` paths too, though they are ignored.
    pub fn look_including(&self, included: &[TreePath]) -> Result<Look> {
        self.look_with(included, false)
    }

    /// Trusts files' times even while a run is live, so that it reads only what changed since the last glance.
    /// It can miss a write through a shared mapping, which the next look finds. So it is only for steps.
    pub fn glance(&self) -> Result<Look> {
        self.look_with(&[], true)
    }

    fn look_with(&self, included: &[TreePath], is_glance: bool) -> Result<Look> {
        let (store, boot) = (&self.engine.store, &self.engine.epoch());
        // While no run is live, what is found stays true.
        let quiet =
            Lock::try_exclusive(&self.folder().join("running"))?.filter(|_| included.is_empty());
        let base_id = self.base_id()?;
        let base = store.base(base_id)?;
        let before = self.view(base.overrides.clone());
        let [sure, glanced] = ["hashes", "glanced"].map(|name| self.file_of_area(name));
        let is_glance = is_glance && quiet.is_none();
        let hashes =
            Hashes::load(if is_glance && glanced.exists() { &glanced } else { &sure }, boot);
        let (Scan { changes, ignored }, config) = match &self.area {
            Area::Home(name) => (self.scan_home(name, &before, &hashes)?, UserConfig::default()),
            Area::Workspace => {
                let config = self.user_config();
                (self.scan(&before, &config, included, &hashes)?, config)
            }
        };

        let mut state = base.overrides.clone();
        apply(&mut state, &changes);
        let state = Arc::new(state);
        let after = self.view(state.clone());
        let meaning = self.meaning(&before, &after, changes)?;
        let digest = meaning.digest()?;
        // These only save work later, and a full disk must not stop a review.
        if is_glance {
            let _ = hashes.save_if(&glanced, || true);
        } else if quiet.is_some() {
            let _ = std::fs::remove_file(glanced);
            let has_no_services =
                || matches!(Lock::try_exclusive(&self.folder().join("serving")), Ok(Some(_)));
            let _ = hashes.save_if(&sure, has_no_services);
            if self.area == Area::Workspace
                && store.pending_digest(&self.task.id)?.as_ref() != Some(&digest)
            {
                let _ =
                    store.set_pending(&self.task.id, &digest, meaning.pending(), &meaning.paths());
            }
        }
        Ok(Look { base_id, base, before, state, after, ignored, meaning, digest, config, hashes })
    }

    pub fn user_config(&self) -> UserConfig {
        UserConfig::load(
            self.engine.user.home_inside(),
            self.spec.layout().main_git_dir().as_deref(),
        )
    }

    fn scan(
        &self,
        base: &View,
        config: &UserConfig,
        included: &[TreePath],
        hashes: &Hashes,
    ) -> Result<Scan> {
        let (mut copies, mut listing, mut renames) = (Vec::new(), Listing::default(), Vec::new());
        for (number, (real, generation)) in self.spec.folders.iter().enumerate() {
            let place = Places::of(&self.folder(), number);
            let files = place.open().map_err(|error| self.engine.unusable(self.task, error))?;
            copies.push(match self.spec.backend {
                Backend::Overlay => {
                    renames.push(self.between_renames(&place)?);
                    self.engine.home.snapshots(real).view(generation, Some(files))?
                }
                Backend::Clone => {
                    list_changed_in_clone(&files, &place.0, listing.add(&top_of(number)))?;
                    View::plain(files)
                }
            });
        }
        let candidates = match self.spec.backend {
            Backend::Overlay => Candidates::UpperLayer,
            Backend::Clone => Candidates::Listed(&listing),
        };
        let (copy, layout, unseen) = (joined(copies), self.spec.layout(), self.spec.unseen());
        let scan_with = |is_masked: &(dyn Fn(&TreePath) -> bool + Sync)| {
            let scope =
                Ignores::new(&layout, base, &copy, &config.excludes, &unseen, included, is_masked);
            scan(base, &copy, candidates, &scope, &self.engine.home.blobs, hashes)
        };
        let found = scan_with(&|path| is_masked(base, path))?;
        // A masked file that went to an ignored path must not pass for deleted, or its values would be lost.
        if found
            .changes
            .iter()
            .any(|change| change.after.is_none() && is_masked(base, &change.path))
        {
            return Ok(scan_with(&|path| is_masked(base, path) || is_masked(&copy, path))?);
        }
        Ok(found)
    }

    /// Waits until no folder is being rebuilt for a rename, and keeps it so.
    fn between_renames(&self, place: &Places) -> Result<Lock> {
        let journal = Lock::shared(&place.rename_journal())?;
        if journal.file().metadata()?.len() == 0 {
            return Ok(journal);
        }
        // A rebuild was cut short. A keeper finishes it before it answers.
        drop(journal);
        self.keeper().edit()?;
        Ok(Lock::shared(&place.rename_journal())?)
    }

    pub fn meaning(&self, before: &View, after: &View, mut files: Vec<Change>) -> Result<Meaning> {
        // Git rewrites its index at every `git status`, and comparing a large one takes a while.
        let same_entries = |change: &Change, compare: &mut dyn FnMut() -> bool| {
            let (store, Ok(mark)) = (&self.engine.store, Hash::of_value(&("same index", change)))
            else {
                return compare();
            };
            store.has_mark(&self.task.id, mark).unwrap_or(false)
                || (compare() && {
                    let _ = store.add_marks(&self.task.id, &[mark]);
                    true
                })
        };
        let repositories =
            read_repositories(&self.layout(), before, after, &mut files, &same_entries)?;
        Ok(Meaning { files, repositories })
    }

    /// The changes from a state of the copy to the one in `look`, leaving alone what that found ignored.
    pub fn changes_since(&self, old: &Arc<Overrides>, look: &Look) -> io::Result<Vec<Change>> {
        let ignored: BTreeSet<&TreePath> =
            look.ignored.iter().map(|ignored| &ignored.path).collect();
        let is_ignored = |path: &TreePath| {
            ignored
                .range::<TreePath, _>(..=path)
                .next_back()
                .is_some_and(|top| path.starts_with(top))
        };
        let pairs = old.iter().merge_join_by(&*look.state, |(old, _), (new, _)| old.cmp(new));
        let paths: Vec<&TreePath> = pairs
            .filter(|pair| pair.as_ref().both().is_none_or(|((_, old), (_, new))| old != new))
            .map(|pair| pair.into_left().0)
            .filter(|path| !is_ignored(path))
            .collect();
        let old = self.view(old.clone());
        let change = |[old, new]: &mut [Cursor<'_>; 2], &path: &&TreePath| {
            io::Result::Ok(Change {
                path: path.clone(),
                before: look.hashes.node_in(old.folder_of(path)?, path.name())?,
                after: look.hashes.node_in(new.folder_of(path)?, path.name())?,
            })
        };
        let mut changes = try_map_with(&paths, || [&old, &look.after].map(Cursor::new), change)?;
        changes.retain(|change| change.before != change.after);
        Ok(changes)
    }
}

impl Meaning {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.has_git()
    }

    pub fn has_git(&self) -> bool {
        self.repositories.iter().any(Repository::has_effects)
    }

    pub fn pending(&self) -> Pending {
        Pending {
            files: crate::steps::named_paths(&self.files).count(),
            git: self.has_git(),
            on_branch: false,
        }
    }

    fn paths(&self) -> Vec<&TreePath> {
        crate::steps::named_paths(&self.files).collect()
    }

    fn digest(&self) -> io::Result<String> {
        let changed = self.repositories.iter().filter(|repository| repository.has_effects());
        let git = changed.map(|repository| {
            let files: Vec<&Change> = repository.files.iter().map(|(_, change)| change).collect();
            (&repository.dir, &repository.moves, &repository.unreadable, files)
        });
        Ok(format!("{:.32}", Hash::of_value(&(&self.files, git.collect::<Vec<_>>()))?))
    }
}
