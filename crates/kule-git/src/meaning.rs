//! Reading the changed files of git folders as moves of refs and changes to the index.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};

use bstr::ByteSlice;
use kule_tree::{Change, TreePath, View};
use serde::{Deserialize, Serialize};

use crate::config::hash_kind;
use crate::refs::PACKED;
use crate::role::Role;
use crate::{FileRole, Id, Layout, Refs, Restaged, Stashed, Target, damaged, index, stash};

/// How one git folder changed.
#[derive(Clone, Debug, Default)]
pub struct Repository {
    pub dir: TreePath,
    /// These apply as one unit.
    pub moves: Vec<Move>,
    /// Why its refs and index cannot be applied, if they cannot.
    pub unreadable: Option<String>,
    pub files: Vec<(FileRole, Change)>,
    /// Object files that came or went.
    pub objects: Vec<Change>,
    /// The files behind `moves`, and those that mean nothing.
    pub rest: Vec<Change>,
}

/// Names are paths in the git folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Move {
    Ref { name: TreePath, old: Option<Target>, new: Option<Target> },
    Index { checkout: TreePath, entries: Vec<Restaged> },
    Stash { old: Vec<Stashed>, new: Vec<Stashed> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RefKind {
    Head,
    Branch,
    Tag,
    Remote,
    Other,
}

/// Takes the changes under `.git` out of `changes`. `before` and `after` are whole trees.
///
/// `same_entries` may answer from memory whether a changed index file means the same; its second argument finds out.
pub fn read_repositories(
    layout: &Layout,
    before: &View,
    after: &View,
    changes: &mut Vec<Change>,
    same_entries: &dyn Fn(&Change, &mut dyn FnMut() -> bool) -> bool,
) -> io::Result<Vec<Repository>> {
    let mut found: BTreeMap<TreePath, Vec<(Role, Change)>> = BTreeMap::new();
    for change in std::mem::take(changes) {
        match layout.place(&change, [before, after])? {
            Some((dir, role)) => found.entry(dir).or_default().push((role, change)),
            None => changes.push(change),
        }
    }
    let read = |(dir, mut changes): (TreePath, Vec<(Role, Change)>)| {
        set_other_checkouts_aside(layout, [before, after], &dir, &mut changes)?;
        let (before, after) = (before.descend(&dir)?, after.descend(&dir)?);
        let mut repository = Repository { dir, ..Repository::default() };
        let is_removed = before.kind(b"HEAD")?.is_some() && after.kind(b"HEAD")?.is_none();
        let moves = match is_removed {
            true => Err(damaged(
                "the task removed this repository, and Kule removes none: do that yourself",
            )),
            false => moves(&before, &after, &changes, same_entries),
        };
        match moves {
            Ok(moves) => repository.moves = moves,
            Err(error)
                if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::FileTooLarge) =>
            {
                repository.unreadable = Some(error.to_string());
            }
            Err(error) => return Err(error),
        }
        for (role, change) in changes {
            match role {
                Role::File(role) if !is_removed => repository.files.push((role, change)),
                Role::Object => repository.objects.push(change),
                _ => repository.rest.push(change),
            }
        }
        Ok(repository)
    };
    found.into_iter().map(read).collect()
}

/// A task cannot see the user's other worktrees, so its git takes them for gone and may prune them. That
/// is no effect, and nor is a change to one's HEAD or index, which means nothing without its files.
fn set_other_checkouts_aside(
    layout: &Layout,
    trees: [&View; 2],
    dir: &TreePath,
    changes: &mut [(Role, Change)],
) -> io::Result<()> {
    for (role, change) in
        changes.iter_mut().filter(|(role, _)| !matches!(role, Role::Noise | Role::Object))
    {
        let inside = TreePath::root().join(change.path.below(dir).unwrap_or_default());
        let is_state = *role == Role::Index || RefKind::of(&inside).0 == RefKind::Head;
        let checkout = match inside.components().collect::<Vec<_>>()[..] {
            [b"worktrees", name, _, ..] => dir.join("worktrees").join(name),
            _ if is_state => dir.clone(),
            _ => continue,
        };
        let is_linked = checkout != *dir;
        let is_known = trees[0]
            .descend(&checkout)?
            .kind(if is_linked { b"commondir" } else { b"HEAD" })?
            .is_some();
        if !is_known {
            // A new worktree's `commondir` stands for all of it.
            if is_linked && !matches!(role, Role::File(FileRole::Hook | FileRole::Redirect)) {
                *role = Role::Noise;
            }
        } else if layout.work_tree_of(trees[0], &checkout)?.is_none()
            && layout.work_tree_of(trees[1], &checkout)?.is_none()
        {
            if change.after.is_none() || is_state {
                *role = Role::Noise;
            }
        } else if is_linked
            && trees[1].descend(&checkout.parent())?.kind(checkout.name())?.is_none()
        {
            // A worktree that goes whole sends git nowhere new.
            if *role == Role::File(FileRole::Redirect) {
                *role = Role::File(FileRole::Config);
            }
        }
    }
    Ok(())
}

fn moves(
    before: &View,
    after: &View,
    changes: &[(Role, Change)],
    same_entries: &dyn Fn(&Change, &mut dyn FnMut() -> bool) -> bool,
) -> io::Result<Vec<Move>> {
    let with_role = |wanted: Role| {
        changes.iter().filter(move |(role, _)| *role == wanted).map(|(_, change)| change)
    };
    let name = |change: &Change| {
        TreePath::root().join(change.path.below(after.path()).unwrap_or_default())
    };
    if with_role(Role::Reftable).next().is_some() {
        return Err(damaged("it keeps its refs in the reftable format, which Kule cannot read"));
    }
    let mut moves = Vec::new();
    let mut names: BTreeSet<TreePath> = with_role(Role::Ref).map(name).collect();
    if !names.is_empty() {
        let (old_refs, new_refs) = (Refs::read(before)?, Refs::read(after)?);
        if names.remove(&TreePath::root().join(PACKED)) {
            names.extend(old_refs.packed().chain(new_refs.packed()).cloned());
        }
        if [stash::REF, stash::LOG]
            .map(|name| names.remove(&TreePath::root().join(name)))
            .contains(&true)
        {
            let (old, new) = (stash::read(before, &old_refs)?, stash::read(after, &new_refs)?);
            moves.extend((old != new).then_some(Move::Stash { old, new }));
        }
        for name in names {
            let (old, new) = (old_refs.get(&name)?, new_refs.get(&name)?);
            moves.extend((old != new).then_some(Move::Ref { name, old, new }));
        }
    }
    for change in with_role(Role::Index) {
        let checkout = name(change).parent();
        let compare = || {
            let kind =
                Some(hash_kind(if before.kind(b"config")?.is_some() { before } else { after })?);
            let read = |dir: &View| {
                index::read(&dir.descend(&checkout)?, kind)
                    .map_err(|error| damaged(format!("its index cannot be read: {error}")))
            };
            io::Result::Ok(index::differences(&read(before)?, &read(after)?))
        };
        let mut entries = Ok(Vec::new());
        if !same_entries(change, &mut || {
            entries = compare();
            entries.as_ref().is_ok_and(Vec::is_empty)
        }) {
            moves.push(Move::Index { checkout, entries: checked(entries?)? });
        }
    }
    Ok(moves)
}

fn checked(entries: Vec<Restaged>) -> io::Result<Vec<Restaged>> {
    let is_safe = |change: &Restaged| {
        crate::tree::safe_path(change.path.trim_end_with(|end| end == '/')).is_some()
    };
    match entries.iter().find(|change| !change.new.is_empty() && !is_safe(change)) {
        Some(change) => Err(damaged(format!(
            "its index holds the path {}, which git forbids",
            kule_tree::escape(&change.path)
        ))),
        None => Ok(entries),
    }
}

impl Repository {
    pub fn has_effects(&self) -> bool {
        !self.moves.is_empty() || !self.files.is_empty() || self.unreadable.is_some()
    }

    /// Whether a change is to a hook or a setting.
    pub fn has_file(&self, change: &Change) -> bool {
        self.files.iter().any(|(_, file)| file.path == change.path)
    }

    /// The folders that go when these hooks and settings do. Git takes even an empty `rebase-merge` for a rebase.
    pub fn emptied_by(&self, changes: &[Change]) -> Vec<Change> {
        let is_emptied = |folder: &&Change| {
            folder.after.is_none()
                && folder.path != self.dir
                && changes
                    .iter()
                    .any(|change| self.has_file(change) && change.path.starts_with(&folder.path))
        };
        if self.files.is_empty() {
            Vec::new()
        } else {
            self.rest.iter().filter(is_emptied).cloned().collect()
        }
    }

    /// Every changed file of the git folder, whatever it means.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.files.iter().map(|(_, change)| change).chain(&self.objects).chain(&self.rest)
    }
}

impl Move {
    /// The objects that it points a ref, the stash or the index at, each with whether it is a blob.
    pub(crate) fn targets(&self) -> Vec<(Id, bool)> {
        match self {
            Self::Ref { new, .. } => {
                new.iter().filter_map(Target::id).map(|id| (id, false)).collect()
            }
            Self::Stash { old, new } => {
                stash::stashed_only_in(new, old).map(|entry| (entry.id, false)).collect()
            }
            Self::Index { entries, .. } => entries
                .iter()
                .flat_map(|change| &change.new)
                .filter_map(|staged| staged.entry.object())
                .collect(),
        }
    }

    pub fn reversed(&self) -> Self {
        match self {
            Self::Stash { old, new } => Self::Stash { old: new.clone(), new: old.clone() },
            Self::Ref { name, old, new } => {
                Self::Ref { name: name.clone(), old: new.clone(), new: old.clone() }
            }
            Self::Index { checkout, entries } => Self::Index {
                checkout: checkout.clone(),
                entries: entries.iter().map(Restaged::reversed).collect(),
            },
        }
    }
}

impl RefKind {
    /// A ref's kind, and the name that people know it by.
    pub fn of(name: &TreePath) -> (Self, &[u8]) {
        let kinds = [
            ("refs/heads/", Self::Branch),
            ("refs/tags/", Self::Tag),
            ("refs/remotes/", Self::Remote),
        ];
        let known = kinds.into_iter().find_map(|(folder, kind)| {
            Some((kind, name.as_bytes().strip_prefix(folder.as_bytes())?))
        });
        let is_head = name.name() == b"HEAD" && !name.as_bytes().starts_with(b"refs/");
        known.unwrap_or((if is_head { Self::Head } else { Self::Other }, name.as_bytes()))
    }
}
