//! What a sync tells the user of the refs that it could not bring in.

use std::os::unix::ffi::OsStrExt;

use kule_git::{Id, Objects, RefKind, Refs, Target};
use kule_tree::{TreePath, View, escape};

use crate::copy::Held;
use crate::{Result, quoted};

impl Held<'_> {
    /// What to do about each ref of the git folder `dir` that the task and the user have taken different ways.
    pub(super) fn advice(
        &self,
        dir: &TreePath,
        copy: &View,
        [in_base, in_task, in_folder]: &[Refs; 3],
        diverged: &[(TreePath, Option<Target>)],
        has_markers: bool,
    ) -> Result<Vec<String>> {
        let (layout, mut git) = (self.layout(), format!("kule exec {} -- git", self.task.id));
        // The workspace may be a linked worktree, with a HEAD of its own.
        let own = layout.checkout_of(copy)?.filter(|_| *dir == layout.main_dir());
        let head = TreePath::root()
            .join(own.as_ref().and_then(|own| own.below(dir)).unwrap_or_default())
            .join("HEAD");
        if let Some(top) = layout.work_tree_of(copy, dir)?.filter(|top| !top.is_root()) {
            git += &format!(" -C {}", quoted(&escape(layout.real(&top).as_os_str().as_bytes())));
        }
        let objects = Objects::open(&copy.descend(dir)?, &layout.real(dir))?;
        // A plain rebase would bring back the commits that the user has amended or dropped.
        let rebase =
            |name: &TreePath, commit: Id| match in_base.resolve(name).zip(in_task.resolve(name)) {
                Some((old, own)) if objects.keeps_dropped(own, old, commit) => {
                    format!("{git} rebase --autostash --onto {} {}", commit.short(), old.short())
                }
                _ => format!("{git} rebase --autostash {}", commit.short()),
            };
        // A rebase would meet the same conflict again.
        let onto = |name: &TreePath, commit: Id| match has_markers {
            false => format!("`{}` puts the task's commits on yours", rebase(name, commit)),
            true => format!(
                "`{git} reset {}` leaves the task's work uncommitted, on top of yours",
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
                Some(commit) if is_checked_out => format!("; {}", onto(name, commit)),
                Some(commit) if kind == RefKind::Branch && in_task.get(name)?.is_some() => format!(
                    "; `{} {}` switches to it, and puts the task's commits on yours",
                    rebase(name, commit),
                    quoted(&escape(short))
                ),
                Some(id) => format!(
                    "; `{git} update-ref {} {}` takes yours",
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
        {
            notes
                .push(format!("the task's branch lacks your new commits; {}", onto(&head, commit)));
        }
        Ok(notes)
    }
}
