//! What a sync tells the user of the refs that it could not bring in.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;

use kule_git::{Id, Objects, Rebase, RefKind, Refs, Target};
use kule_tree::{Edit, MAX_TEXT, Text, TreePath, View, escape};

use crate::copy::Held;
use crate::{Result, quoted};

/// The task's files, as the sync will leave them.
pub(super) struct Checkout<'a> {
    pub copy: &'a View,
    pub incoming: &'a [Edit],
    pub has_markers: bool,
}

impl Held<'_> {
    /// What to do about each ref of the git folder `dir` that the task and the user have taken different ways.
    pub(super) fn advice(
        &self,
        dir: &TreePath,
        objects: &Objects,
        checkout @ Checkout { copy, .. }: &Checkout<'_>,
        [in_base, in_task, in_folder]: &[Refs; 3],
        diverged: &[(TreePath, Option<Target>)],
    ) -> Result<Vec<String>> {
        let (layout, mut git) = (self.layout(), format!("kule exec {} -q -- git", self.task.id));
        // The workspace may be a linked worktree, with a HEAD of its own.
        let own = layout.checkout_of(copy)?.filter(|_| *dir == layout.main_dir());
        let head = TreePath::root()
            .join(own.as_ref().and_then(|own| own.below(dir)).unwrap_or_default())
            .join("HEAD");
        let top = layout.work_tree_of(copy, dir)?.unwrap_or_default();
        if !top.is_root() {
            git += &format!(" -C {}", quoted(&escape(layout.real(&top).as_os_str().as_bytes())));
        }
        // A plain rebase would bring back the commits that the user has amended or dropped.
        let upstream = |name: &TreePath, commit: Id| {
            let tips = in_base.resolve(name).zip(in_task.resolve(name));
            tips.filter(|&(old, own)| objects.keeps_dropped(own, old, commit))
                .map_or(commit, |(old, _)| old)
        };
        let rebase = |name: &TreePath, commit: Id| match upstream(name, commit) {
            old if old == commit => format!("{git} rebase --autostash {}", commit.short()),
            old => format!("{git} rebase --autostash --onto {} {}", commit.short(), old.short()),
        };
        let would_conflict = |name: &TreePath, onto: Id| {
            let Some(tip) = in_task.resolve(name) else { return false };
            let rebase = Rebase { tip, upstream: upstream(name, onto), onto };
            checkout.has_markers || self.would_conflict(objects, rebase, checkout, &top)
        };
        // Until another sync, the base lacks the user's commits, and review takes them for the task's.
        let settle = &format!(" && kule sync {}", self.task.id);
        let onto = |name: &TreePath, commit: Id, then: &str| match would_conflict(name, commit) {
            false => format!("`{}{then}` puts the task's commits on yours", rebase(name, commit)),
            true => format!(
                "a rebase would conflict, but `{git} reset {}{then}` leaves the task's work uncommitted, on top of yours",
                commit.short()
            ),
        };
        let (mut notes, on) = (Vec::new(), in_task.get(&head)?);
        for (name, target) in diverged {
            let (kind, short) = RefKind::of(name);
            if let Some(other) = in_task.in_the_way_of(name)?.first().filter(|_| target.is_some()) {
                let (name, other) = (escape(short), escape(RefKind::of(other).1));
                notes.push(format!(
                    "your {name} cannot stand beside the task's {other}; rename one of them"
                ));
                continue;
            }
            let is_checked_out = *name == head || on == Some(Target::Symbolic(name.clone()));
            let advice = match target.as_ref().and_then(Target::id) {
                None => ", and the task keeps its own".into(),
                Some(commit) if is_checked_out => format!("; {}", onto(name, commit, settle)),
                Some(commit) if kind == RefKind::Branch && in_task.get(name)?.is_some() => format!(
                    "; `{} {}{settle}` switches to it, and puts the task's commits on yours",
                    rebase(name, commit),
                    quoted(&escape(short))
                ),
                Some(id) => format!(
                    "; `{git} update-ref {} {}{settle}` takes yours",
                    quoted(&escape(name.as_bytes())),
                    id.short()
                ),
            };
            let how = match in_task.get(name)? == in_base.get(name)? {
                _ if target.is_none() => "is gone from your folder",
                true => "has moved in your folder, while the task is on it",
                false => "has moved on both sides",
            };
            notes.push(format!("{} {how}{advice}", escape(short)));
        }
        if let (Some(old), Some(new)) = (&on, in_folder.get(&head)?)
            && on == in_base.get(&head)?
            && *old != new
            && in_task.resolve(&head) != in_base.resolve(&head)
            && old.branch().is_some()
        {
            notes.push(format!("the task has followed you to {new}; its commits stay on {old}, and their changes came along uncommitted"));
        }
        let has_switched = on != in_base.get(&head)? && on != in_folder.get(&head)?;
        if let Some(commit) = in_folder.resolve(&head)
            && notes.is_empty()
            && has_switched
            && Some(commit) != in_base.resolve(&head)
            && !in_task
                .resolve(&head)
                .is_some_and(|tip| objects.builds_on(tip, in_base.resolve(&head), commit))
        {
            notes.push(format!(
                "the task's branch lacks your new commits; {}",
                onto(&head, commit, "")
            ));
        }
        Ok(notes)
    }

    /// `top` is the work tree's folder. Where this cannot be told, git will tell.
    fn would_conflict(
        &self,
        objects: &Objects,
        rebase: Rebase,
        checkout: &Checkout<'_>,
        top: &TreePath,
    ) -> bool {
        let incoming: BTreeMap<_, _> =
            checkout.incoming.iter().map(|edit| (&edit.path, &edit.to)).collect();
        let working = |path: &TreePath| {
            let path = top.join(path.as_bytes());
            match incoming.get(&path) {
                Some(to) => Text::of(self.contents(), &path, Some(&to.as_ref()?.node)).ok()?,
                None => {
                    let bytes = checkout
                        .copy
                        .descend(&path.parent())
                        .ok()?
                        .read(path.name(), MAX_TEXT)
                        .ok()??;
                    (!bytes.contains(&0)).then_some(Text(bytes))
                }
            }
        };
        objects.would_conflict(rebase, &working).unwrap_or(false)
    }
}
