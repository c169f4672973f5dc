//! Freezing what a copy holds now, and reading what that means.

use std::collections::BTreeSet;
use std::io;

use kule_git::{Ignores, Repository, UserConfig, read_repositories};
use kule_tree::{
    Candidates, Change, Hash, Hashes, Ignored, Listing, Lock, Overrides, Scan, TreePath, View,
    list_changed_in_clone, scan,
};

use super::{Area, Backend, Base, Held, Places, apply};
use crate::trees::{joined, top_of};
use crate::{Pending, Result};

/// A copy at one moment. All the content that it names is in the blobs or the snapshot.
pub(crate) struct Look {
    pub base_id: Option<i64>,
    pub base: Base,
    pub before: View,
    /// The copy as overrides of the snapshot, leaving aside what is ignored.
    pub state: Overrides,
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
        let (store, boot) = (&self.engine.store, &self.engine.user.boot);
        // While no run is live, what is found stays true.
        let quiet =
            Lock::try_exclusive(&self.folder().join("running"))?.filter(|_| included.is_empty());
        let base_id = self.base_id()?;
        let base = store.base(base_id)?;
        let (before, hashes_file) = (self.view(&base.overrides), self.file_of_area("hashes"));
        let hashes = Hashes::load(&hashes_file, boot);
        let (Scan { changes, ignored }, config) = match &self.area {
            Area::Home(name) => (self.scan_home(name, &before, &hashes)?, UserConfig::default()),
            Area::Workspace => {
                let config = self.user_config();
                (self.scan(&before, &config, included, &hashes)?, config)
            }
        };

        let mut state = base.overrides.clone();
        apply(&mut state, &changes);
        let after = self.view(&state);
        let meaning = self.meaning(&before, &after, changes)?;
        let digest = meaning.digest()?;
        if quiet.is_some() {
            // Both only save work later, and a full disk must not stop a review.
            let has_no_services =
                || matches!(Lock::try_exclusive(&self.folder().join("serving")), Ok(Some(_)));
            let _ = hashes.save_if(&hashes_file, has_no_services);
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
        let is_masked = |path: &TreePath| crate::masking::is_masked(base, path);
        let scope =
            Ignores::new(&layout, base, &copy, &config.excludes, &unseen, included, &is_masked);
        Ok(scan(base, &copy, candidates, &scope, &self.engine.home.blobs, hashes)?)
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

    /// The changes from one state of the copy to another, leaving alone what `look` found ignored.
    pub fn changes_between(
        &self,
        old: &Overrides,
        new: &Overrides,
        look: &Look,
    ) -> io::Result<Vec<Change>> {
        let ignored: BTreeSet<&TreePath> =
            look.ignored.iter().map(|ignored| &ignored.path).collect();
        let is_ignored = |path: &TreePath| {
            ignored
                .range::<TreePath, _>(..=path)
                .next_back()
                .is_some_and(|top| path.starts_with(top))
        };
        let paths: BTreeSet<&TreePath> = old
            .keys()
            .chain(new.keys())
            .filter(|path| old.get(path) != new.get(path) && !is_ignored(path))
            .collect();
        let (old, new) = (self.view(old), self.view(new));
        let change = |&path: &&TreePath| {
            io::Result::Ok(Change {
                path: path.clone(),
                before: look.hashes.node_at(&old, path)?,
                after: look.hashes.node_at(&new, path)?,
            })
        };
        let mut changes = kule_tree::try_map(&Vec::from_iter(paths), change)?;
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
