//! Bringing the folder's newer changes into a task.

mod advice;
mod repository;

use std::collections::BTreeSet;
use std::sync::Arc;

use kule_git::{Ignores, is_in_git};
use kule_tree::{
    Candidates, Change, Clash, Edit, Hashes, Ignored, Listing, Node, Scan, TreePath, View,
    database_files, scan,
};

use crate::commit::guards;
use crate::copy::{Held, Look, Pen};
use crate::masking::{Masker, is_masked};
use crate::steps::named_paths;
use crate::store::Durability;
use crate::trees::{Trees, top_of};
use crate::{Clashing, Engine, Happening, Result, Task};

/// Which side to keep of a file that cannot be merged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prefer {
    Task,
    Folder,
}

#[derive(Debug, Default)]
pub struct Synced {
    /// The paths whose changes the task now has.
    pub paths: Vec<TreePath>,
    /// Those of them that hold conflict markers.
    pub marked: Vec<TreePath>,
    /// Changed on both sides in a way that markers cannot show, and left as they were.
    pub unresolved: Vec<Clashing>,
    /// Changed in the folder, and left there.
    pub ignored: Vec<Ignored>,
    pub git: bool,
    /// What is left to do in the task's repositories. Safe to print.
    pub notes: Vec<String>,
}

const MARK: Clash = Clash::Mark(["in the task", "in the folder"]);

/// What a sync writes in the copy, and what the base then takes in.
#[derive(Default)]
struct Intake {
    edits: Vec<Edit>,
    base: Vec<Change>,
}

impl Engine {
    /// With `include_ignored`, ignored paths that the task has changed come too.
    pub fn sync(
        &self,
        task: &Task,
        prefer: Option<Prefer>,
        include_ignored: bool,
    ) -> Result<Synced> {
        let held = self.hold(task)?;
        let pen = held.pen()?;
        let look = held.look()?;
        let included: Vec<TreePath> = look
            .ignored
            .iter()
            .filter(|_| include_ignored)
            .map(|ignored| ignored.path.clone())
            // The project's settings are read from the base, also where git ignores them.
            .chain([TreePath::root().join(".kule")])
            .collect();
        let _between_commits = self.between_commits(&task.workspace)?;
        let trees = Trees::of_user(&held.spec.layout())?;
        let masker = self.masker(&held.spec.layout(), &trees)?;
        let folder = trees.view().masked(Some(masker.of_tree(0)));
        let Scan { mut changes, ignored } =
            held.scan_folder(&trees, &folder, &look, &included, &masker)?;
        keep_occupied_folders(&mut changes, &ignored, &pen.view)?;
        self.note_npmrcs(&task.workspace, &masker)?;
        let meaning = held.meaning(&look.before, &folder, changes)?;

        let (mut synced, mut intake) = (Synced { ignored, ..Synced::default() }, Intake::default());
        let mut files = meaning.files;
        for repository in &meaning.repositories {
            files.extend(held.plain_files(&folder, repository)?);
        }
        files.sort_by(|one, other| one.path.cmp(&other.path));
        held.sync_files(&pen, &look, files, prefer, &mut intake, &mut synced)?;
        for repository in meaning.repositories.iter().filter(|repository| repository.has_effects())
        {
            held.sync_repository(&pen, &look, &folder, repository, &mut intake, &mut synced)?;
        }
        if intake.base.is_empty() {
            return Ok(synced);
        }
        held.save_for_good(&look)?;
        if !synced.marked.is_empty() {
            held.set_marked()?;
        }
        self.home
            .blobs
            .persist(intake.base.iter().filter_map(|change| change.after.as_ref()?.hash()))?;
        // The copy goes first. A crash then leaves the folder's own changes pending, which is harmless;
        // the other order would leave their reverse.
        pen.write(intake.edits)?;

        let mut base = look.base;
        base.take_in_unfitted(&look.before, intake.base.iter())?;
        self.store.transaction(Durability::Durable, || {
            held.set_base(&base)?;
            self.store.note(&task.id, &Happening::Sync { files: synced.paths.len() })
        })?;
        held.save_step(&held.look()?, "sync", Durability::Durable)?;
        Ok(synced)
    }
}

/// A folder that the user removed stays in the copy while that has its ignored files. So it stays in the base too,
/// or they would pass for the task's own work.
fn keep_occupied_folders(
    changes: &mut Vec<Change>,
    ignored: &[Ignored],
    copy: &View,
) -> Result<()> {
    let mut occupied = BTreeSet::new();
    for Ignored { path, .. } in ignored.iter().filter(|ignored| ignored.is_deleted) {
        if copy.descend(&path.parent())?.kind(path.name())?.is_some() {
            occupied.extend(path.ancestors());
        }
    }
    changes.retain(|change| change.after.is_some() || !occupied.contains(&change.path));
    Ok(())
}

impl Held<'_> {
    /// How the user's folder differs from the base.
    fn scan_folder(
        &self,
        trees: &Trees,
        folder: &View,
        look: &Look,
        included: &[TreePath],
        masker: &Arc<Masker>,
    ) -> Result<Scan> {
        let (mut listing, mut unseen) = (Listing::default(), self.spec.unseen());
        for (tree, ((real, generation), top)) in self.spec.folders.iter().zip(&trees.0).enumerate()
        {
            let left_out = self.engine.home.snapshots(real).list_changed(
                generation,
                top,
                &self.spec.settings.exclusions(tree, masker),
                listing.add(&top_of(tree)),
            )?;
            unseen.extend(left_out.iter().map(|left| top_of(tree).join(left.path.as_bytes())));
        }
        let layout = self.spec.layout();
        let is_masked = |path: &TreePath| is_masked(&look.before, path) || is_masked(folder, path);
        let scope = Ignores::new(
            &layout,
            &look.before,
            folder,
            &look.config.excludes,
            &unseen,
            included,
            &is_masked,
        );
        let mut found = scan(
            &look.before,
            folder,
            Candidates::Listed(&listing),
            &scope,
            &self.engine.home.blobs,
            &Hashes::default(),
        )?;
        found.ignored.retain(|ignored| !unseen.contains(&ignored.path));
        Ok(found)
    }

    fn sync_files(
        &self,
        pen: &Pen<'_>,
        look: &Look,
        mut changes: Vec<Change>,
        prefer: Option<Prefer>,
        intake: &mut Intake,
        synced: &mut Synced,
    ) -> Result<()> {
        let edits =
            |changes: &[Change]| changes.iter().cloned().map(Edit::from).collect::<Vec<_>>();
        let mut stuck: BTreeSet<TreePath> = pen.conflicts(&edits(&changes), MARK)?;
        let guards = guards(&changes, &look.before, self.contents())?;
        for (path, expected) in &guards {
            stuck.extend((pen.view.node_at(path)? != *expected).then(|| path.clone()));
        }
        // A database is stuck as a whole, and a folder with all that is in it.
        let stuck_files: BTreeSet<TreePath> = stuck.iter().flat_map(database_files).collect();
        let is_stuck = |path: &TreePath| {
            stuck_files.contains(path) || path.ancestors().any(|folder| stuck.contains(&folder))
        };
        let holds_stuck = |change: &Change| {
            !change.after.as_ref().is_some_and(Node::is_folder)
                && stuck
                    .range(&change.path..)
                    .next()
                    .is_some_and(|path| path.starts_with(&change.path))
        };
        let contested: Vec<Change> = changes
            .extract_if(.., |change| is_stuck(&change.path) || holds_stuck(change))
            .collect();

        let fit = pen.fit(&edits(&changes), MARK)?;
        (intake.edits, synced.marked) = (fit.edits, fit.marked);
        match prefer {
            None => {
                synced.unresolved =
                    stuck.iter().map(|path| Clashing { path: path.clone(), why: None }).collect()
            }
            Some(Prefer::Task) => changes.extend(contested),
            Some(Prefer::Folder) => {
                let own = look.meaning.files.iter().filter(|change| {
                    is_stuck(&change.path)
                        && contested.iter().all(|other| other.path != change.path)
                });
                let wanted: Vec<Change> =
                    own.map(Change::reversed).chain(contested.iter().cloned()).collect();
                intake.edits.extend(pen.fit(&edits(&wanted), Clash::Overwrite)?.edits);
                changes.extend(contested);
            }
        }
        changes.sort_by(|one, other| one.path.cmp(&other.path));
        synced.paths = named_paths(&changes).cloned().collect();
        synced.git = changes.iter().any(|change| is_in_git(&change.path));
        intake.base = changes;
        Ok(())
    }
}
