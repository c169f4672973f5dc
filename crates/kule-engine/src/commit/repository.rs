//! Moving the refs and index of one of the user's repositories, as one unit.

use std::collections::HashSet;

use kule_git::{
    Heads, Id, LFS, Lowering, Move, Objects, RefKind, Refs, Repository, Target, gather, missing,
    named_objects, names_objects, switched,
};
use kule_tree::{Change, Clash, Edit, Saved, TreePath, View};
use serde::{Deserialize, Serialize};

use super::transfer::{Fitted, Fitter, Transfer};
use crate::{Chosen, Clashing, Result, Review};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Unit {
    pub dir: TreePath,
    pub moves: Vec<Move>,
    /// The checkouts whose files the moves were made with.
    pub heads: Heads,
    /// Those that they knew to be in the middle of a merge or rebase.
    pub busy: Vec<TreePath>,
    /// New object files. They stay through an undo, since later commits may share them.
    pub objects: Vec<Change>,
    /// The commits that the moves gave to branches, and that no remote had before the task.
    pub unpushed: Vec<Id>,
}

impl Unit {
    /// One for each repository whose refs and index go in, and one with no moves for each that only needs objects.
    pub(super) fn all_of(chosen: &Chosen<'_>) -> Result<Vec<Self>> {
        let mut units = Vec::new();
        for repository @ Repository { dir, .. } in &chosen.review.look.meaning.repositories {
            if chosen.repositories.iter().any(|other| other.dir == *dir) {
                units.push(Self::of(repository, chosen.review)?);
            } else if chosen.changes.iter().any(|change| names_objects(dir, &change.path)) {
                units.push(Self { dir: dir.clone(), ..Self::default() });
            }
        }
        Ok(units)
    }

    fn of(repository: &Repository, review: &Review) -> Result<Self> {
        let (after, dir) = (&review.look.after, &repository.dir);
        let refs = Refs::read(&after.descend(dir)?)?;
        let mut heads = refs.heads()?;
        heads.retain(|head, _| {
            review
                .layout
                .work_tree_of(after, &dir.join(head.parent().as_bytes()))
                .is_ok_and(|top| top.is_some())
        });
        heads.extend(refs.pin(switched(&repository.moves).filter_map(|[_, to]| to)));
        let busy = |tree: &View| Refs::read(&tree.descend(dir)?)?.busy();
        let busy = [busy(&review.look.before)?, busy(after)?].concat();
        Ok(Self {
            dir: dir.clone(),
            moves: repository.moves.clone(),
            heads,
            busy,
            ..Self::default()
        })
    }

    /// The commits that branches move from, and to.
    fn branch_tips(&self) -> (Vec<Id>, Vec<Id>) {
        let (mut from, mut to) = (Vec::new(), Vec::new());
        for change in &self.moves {
            if let Move::Ref { name, old, new } = change
                && RefKind::of(name).0 == RefKind::Branch
            {
                from.extend(old.as_ref().and_then(Target::id));
                to.extend(new.as_ref().and_then(Target::id));
            }
        }
        (from, to)
    }
}

impl Fitter<'_> {
    pub(super) fn fit_unit(&self, unit: &Unit, edits: &[Edit], fitted: &mut Fitted) -> Result<()> {
        let target = self.folder.descend(&unit.dir)?;
        let is_new = target.kind(b"HEAD")?.is_none();
        let makes_it = unit.moves.iter().any(|change| matches!(change, Move::Ref { name, old: None, .. } if name.as_bytes() == b"HEAD"));
        if is_new != makes_it {
            fitted.clashes.push(Clashing::new(
                &unit.dir,
                if is_new {
                    "the repository is gone"
                } else {
                    "your folder has a repository here too"
                },
            ));
            return Ok(());
        }
        let open = |review: &Review| {
            Objects::open(&review.look.after.descend(&unit.dir)?, &self.layout.real(&unit.dir))
        };
        let objects = self.task.map(|(review, _)| open(review)).transpose()?;
        let lowered =
            Lowering { target: &target, blobs: self.contents.blobs, objects: objects.as_ref() }
                .lower(&unit.moves)?;
        let refs = Refs::read(&target)?;
        let obstacles = [
            lowered.conflicts,
            refs.obstacles(&unit.moves, &unit.heads, &unit.busy)?,
            self.left_behind(unit, &refs, objects.as_ref())?,
        ]
        .concat();
        fitted.clashes.extend(obstacles.iter().map(|why| Clashing::new(&unit.dir, why)));
        if self.trial.is_some() || !obstacles.is_empty() {
            return Ok(());
        }

        let mut done = Unit { moves: lowered.applied, ..unit.clone() };
        if let (Some((review, _)), Some(objects)) = (self.task, &objects) {
            let before = review.look.before.descend(&unit.dir)?;
            let named = named_objects(objects, &before, edits.iter().map(|edit| &edit.path))?;
            done.objects = gather(objects, &done.moves, &named, &target, self.contents.blobs)?;
            done.heads.extend(refs.pin(switched(&done.moves).flatten().flatten()));
            done.unpushed = unpushed(&done, &refs, objects)?;
            let in_task = Refs::read(&review.look.after.descend(&unit.dir)?)?;
            done.unpushed.extend(pushed_by_task(&done, &in_task, objects)?);
        } else if let Some(id) = missing(
            &Objects::open(&target, &self.layout.real(&unit.dir))?,
            &done.moves,
            &done.objects,
        ) {
            fitted.clashes.push(Clashing::new(
                &unit.dir,
                format!("git has pruned {}, which would be needed again", id.short()),
            ));
        }
        let written = self.reconcile(
            &self
                .new_objects(&done.objects)?
                .into_iter()
                .chain(lowered.changes.into_iter().map(Edit::from))
                .collect::<Vec<_>>(),
            Clash::Refuse,
            fitted,
        )?;
        if is_new {
            let tips = done.moves.iter().filter_map(|change| {
                if let Move::Ref { new, .. } = change { new.as_ref()?.id() } else { None }
            });
            fitted.done.new_repositories.push((unit.dir.clone(), tips.collect()));
        } else {
            fitted.by_meaning.extend(written);
            fitted.done.units.push(done);
        }
        Ok(())
    }

    /// An object that is there has the same content, however it was compressed.
    pub(super) fn new_objects(&self, objects: &[Change]) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for object in objects {
            if self.folder.descend(&object.path.parent())?.kind(object.path.name())?.is_none() {
                edits.push(object.clone().into());
            }
        }
        Ok(edits)
    }

    /// A task that switches branch must not take the user's checkout away from commits that it never saw.
    fn left_behind(
        &self,
        unit: &Unit,
        refs: &Refs,
        objects: Option<&Objects>,
    ) -> Result<Vec<String>> {
        let (Some((review, _)), Some(objects)) = (self.task, objects) else {
            return Ok(Vec::new());
        };
        let read = |tree: &View| Refs::read(&tree.descend(&unit.dir)?);
        let (before, after) = (read(&review.look.before)?, read(&review.look.after)?);
        let is_left = |head: &TreePath| match (refs.resolve(head), after.resolve(head)) {
            (Some(now), new) => {
                let old = before.resolve(head);
                Some(now) != old && !new.is_some_and(|new| objects.builds_on(new, old, now))
            }
            (None, _) => false,
        };
        let heads = unit.moves.iter().filter_map(|change| match change {
            Move::Ref { name, .. } if RefKind::of(name).0 == RefKind::Head => Some(name),
            _ => None,
        });
        Ok(heads
            .filter(|head| is_left(head))
            .map(|_| "the task switched branch, and your checkout has moved on since".to_owned())
            .collect())
    }

    /// The transfer that takes `done` back, and what stands in the way of that in the user's repositories.
    pub(super) fn reversed(&self, done: &Transfer) -> Result<(Transfer, Vec<Clashing>)> {
        let mut clashes = Vec::new();
        let mut back = Transfer {
            edits: done.edits.iter().map(Edit::reversed).collect(),
            guards: done.guards.clone(),
            ..Transfer::default()
        };
        for unit in &done.units {
            // Like git's own objects, these stay, since other refs may share them.
            let lfs = unit.dir.join(LFS);
            back.edits.retain(|edit| edit.to.is_some() || !edit.path.starts_with(&lfs));
            let target = self.folder.descend(&unit.dir)?;
            let remotes = Refs::read(&target)?.tips(&["refs/remotes"], false)?;
            if !unit.unpushed.is_empty() && !remotes.is_empty() {
                let (from, to) = unit.branch_tips();
                let still = Objects::open(&target, &self.layout.real(&unit.dir))?
                    .commits(&to, &[from, remotes].concat())
                    .unwrap_or_default();
                let still: HashSet<Id> = still.iter().map(|commit| commit.id).collect();
                let pushed = unit.unpushed.iter().find(|id| !still.contains(id));
                clashes.extend(pushed.map(|id| {
                    Clashing::new(&unit.dir, format!("commit {} has been pushed", id.short()))
                }));
            }
            back.units.push(Unit {
                dir: unit.dir.clone(),
                moves: unit.moves.iter().map(Move::reversed).collect(),
                heads: unit.heads.clone(),
                busy: unit.busy.clone(),
                ..Unit::default()
            });
        }
        for (dir, tips) in &done.new_repositories {
            if Refs::read(&self.folder.descend(dir)?)?
                .tips(&["refs"], true)?
                .iter()
                .any(|tip| !tips.contains(tip))
            {
                clashes.push(Clashing::new(dir, "the repository has new commits"));
            }
            // Any `git status` rewrites the index.
            for edit in back.edits.iter_mut().filter(|edit| edit.path == dir.join("index")) {
                edit.from = self.folder.node_at(&edit.path)?.map(Saved::from);
            }
        }
        Ok((back, clashes))
    }
}

fn unpushed(unit: &Unit, refs: &Refs, objects: &Objects) -> Result<Vec<Id>> {
    let fetched = unit.moves.iter().filter_map(|change| match change {
        Move::Ref { name, new, .. } if RefKind::of(name).0 == RefKind::Remote => new.as_ref()?.id(),
        _ => None,
    });
    let remote: Vec<Id> = refs.tips(&["refs/remotes"], false)?.into_iter().chain(fetched).collect();
    let known = [&refs.tips(&["refs/heads"], true)?[..], &remote].concat();
    let (from, to) = unit.branch_tips();
    let mut commits = objects.commits(&to, &known)?;
    // A fast-forward to another of the user's branches makes no commit, and can be pushed all the same.
    if !from.is_empty() {
        let gained = objects.commits(&to, &[from, remote].concat())?;
        commits.extend(gained.into_iter().filter(|commit| to.contains(&commit.id)));
    }
    Ok(commits.iter().map(|commit| commit.id).collect())
}

/// The commits that branches gain and the task has pushed itself, which look just like fetched ones.
fn pushed_by_task(unit: &Unit, in_task: &Refs, objects: &Objects) -> Result<Vec<Id>> {
    let mut pushed = Vec::new();
    for change in &unit.moves {
        if let Move::Ref { name, .. } = change
            && RefKind::of(name).0 == RefKind::Remote
        {
            pushed.extend(in_task.pushed_to(name)?);
        }
    }
    let (_, to) = unit.branch_tips();
    pushed.retain(|&id| !objects.user_has(id) && to.iter().any(|&tip| objects.contains(tip, id)));
    Ok(pushed)
}
