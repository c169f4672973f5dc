//! Turning moves into changes to the files of a git folder, as that folder is now.

use std::collections::BTreeMap;
use std::io;

use bstr::ByteSlice;
use kule_tree::{Blobs, Change, Item, Kind, Node, Time, TreePath, View, escape};

use crate::config::hash_kind;
use crate::refs::{PACKED, packed_without};
use crate::{Id, MAX_FILE, Move, Objects, RefKind, Refs, Restaged, Stashed, Target, index, stash};

pub struct Lowering<'a> {
    /// The git folder to change.
    pub target: &'a View,
    pub blobs: &'a Blobs,
    /// With these, a branch that is no longer where a move starts may still go to a commit that builds on it.
    pub objects: Option<&'a Objects>,
}

#[derive(Debug, Default)]
pub struct Lowered {
    pub changes: Vec<Change>,
    /// The moves that `changes` make, from where things really were.
    pub applied: Vec<Move>,
    /// The refs that have moved another way, with where the move wanted them.
    pub diverged: Vec<(TreePath, Option<Target>)>,
    /// Every reason not to apply this, in words. Covers `diverged`.
    pub conflicts: Vec<String>,
}

const AUTHOR: &str = "Kule <kule@localhost>";

impl Lowering<'_> {
    pub fn lower(&self, moves: &[Move]) -> io::Result<Lowered> {
        let mut lowered = Lowered::default();
        if moves.is_empty() {
            return Ok(lowered);
        }
        let (refs, deleted) = (Refs::read(self.target)?, deleted_by(moves));
        for change in moves {
            match change {
                Move::Ref { name, old, new } => {
                    self.move_ref(&refs, name, (old, new), &deleted, &mut lowered)?
                }
                Move::Stash { old, new } => self.restash(&refs, old, new, &mut lowered)?,
                Move::Index { checkout, entries } => {
                    self.restage(checkout, entries, &mut lowered)?
                }
            }
        }
        self.log_heads(&refs, &mut lowered)?;
        let deleted = deleted_by(&lowered.applied);
        let gone: Vec<&TreePath> =
            refs.packed().filter(|packed| deleted.contains(packed)).collect();
        if !gone.is_empty() {
            let text =
                packed_without(&self.target.read(PACKED, MAX_FILE)?.unwrap_or_default(), &gone);
            self.write(&TreePath::root().join(PACKED), Some(&text), &mut lowered)?;
        }
        // Git does not take a folder for a repository without these.
        for folder in ["objects", "refs"] {
            if self.target.kind(folder.as_bytes())?.is_none() {
                lowered.changes.push(Change {
                    path: self.target.path().join(folder),
                    before: None,
                    after: Some(Node::Folder { mode: 0o755 }),
                });
            }
        }
        Ok(lowered)
    }

    fn move_ref(
        &self,
        refs: &Refs,
        name: &TreePath,
        (old, new): (&Option<Target>, &Option<Target>),
        deleted: &[TreePath],
        lowered: &mut Lowered,
    ) -> io::Result<()> {
        let (now, (kind, short)) = (refs.get(name)?, RefKind::of(name));
        let id = |target: &Option<Target>| target.as_ref().and_then(Target::id);
        let advances = || {
            self.objects
                .zip(id(&now).zip(id(new)))
                .is_some_and(|(objects, (now, new))| objects.builds_on(new, id(old), now))
        };
        let in_the_way = if now.is_none() { refs.in_the_way_of(name)? } else { Vec::new() };
        let blocker = in_the_way.iter().find(|other| !deleted.contains(other));
        if now == *new {
            return Ok(());
        } else if blocker.is_some() || (now != *old && (kind == RefKind::Tag || !advances())) {
            // The next fetch puts a remote's branch right.
            if kind != RefKind::Remote {
                lowered.conflicts.push(match blocker {
                    Some(other) => format!(
                        "{} cannot stand beside {}",
                        escape(short),
                        escape(RefKind::of(other).1)
                    ),
                    None => format!("{} has moved", escape(short)),
                });
                lowered.diverged.push((name.clone(), new.clone()));
            }
            return Ok(());
        }
        if new.is_some() {
            remove_folders_in(&self.target.descend(name)?, &mut lowered.changes)?;
        }
        self.write(name, new.as_ref().map(Target::to_bytes).as_deref(), lowered)?;
        if matches!(kind, RefKind::Branch | RefKind::Remote) {
            let path = TreePath::root().join("logs").join(name.as_bytes());
            self.log(&path, (id(&now), id(new)), [b"kule"; 2].map(Into::into), lowered)?;
        }
        lowered.applied.push(Move::Ref { name: name.clone(), old: now, new: new.clone() });
        Ok(())
    }

    fn restash(
        &self,
        refs: &Refs,
        old: &[Stashed],
        new: &[Stashed],
        lowered: &mut Lowered,
    ) -> io::Result<()> {
        let now = stash::read(self.target, refs)?;
        let list = stash::merged(&now, old, new);
        if list != now {
            let top = list.last().map(|top| Target::Id(top.id).to_bytes());
            self.write(&TreePath::root().join(stash::REF), top.as_deref(), lowered)?;
            self.write(
                &TreePath::root().join(stash::LOG),
                top.map(|_| stash::to_log(&list)).as_deref(),
                lowered,
            )?;
            lowered.applied.push(Move::Stash { old: now, new: list });
        }
        Ok(())
    }

    /// `HEAD@{1}` counts each move of the branch that is checked out, and `git switch -` finds the last branch by these words.
    fn log_heads(&self, refs: &Refs, lowered: &mut Lowered) -> io::Result<()> {
        let moved = lowered.applied.iter().filter_map(|change| match change {
            Move::Ref { name, old, new } => Some((name.clone(), (old.clone(), new.clone()))),
            _ => None,
        });
        let moved: BTreeMap<TreePath, _> = moved.collect();
        for (head, on) in refs.heads()?.into_iter().filter(|(head, _)| !moved.contains_key(head)) {
            if let Some((old, Some(Target::Id(new)))) =
                on.branch().and_then(|branch| moved.get(branch))
            {
                let ids = (old.as_ref().and_then(Target::id), Some(*new));
                self.log(
                    &head.parent().join("logs/HEAD"),
                    ids,
                    [b"kule"; 2].map(Into::into),
                    lowered,
                )?;
            }
        }
        for (name, sides) in &moved {
            let (RefKind::Head, (Some(old), Some(new))) = (RefKind::of(name).0, sides) else {
                continue;
            };
            let tip = match new {
                Target::Id(id) => Some(*id),
                Target::Symbolic(branch) => moved
                    .get(branch)
                    .map_or_else(|| refs.resolve(branch), |(_, new)| new.as_ref()?.id()),
            };
            let spelled = |target: &Target| match target {
                Target::Id(id) => id.to_string().into_bytes(),
                Target::Symbolic(branch) => RefKind::of(branch).1.to_vec(),
            };
            let note = |(from, to)| {
                [&b"checkout: moving from "[..], &spelled(from), b" to ", &spelled(to)].concat()
            };
            if tip.is_some() {
                let path = name.parent().join("logs/HEAD");
                self.log(
                    &path,
                    (refs.resolve(name), tip),
                    [(old, new), (new, old)].map(note),
                    lowered,
                )?;
            }
        }
        Ok(())
    }

    /// Adds `note` to the reflog at `path`, or takes the last one back if that is `reverse`.
    fn log(
        &self,
        path: &TreePath,
        (old, new): (Option<Id>, Option<Id>),
        [note, reverse]: [Vec<u8>; 2],
        lowered: &mut Lowered,
    ) -> io::Result<()> {
        for folder in path.ancestors() {
            if self
                .target
                .descend(&folder.parent())?
                .kind(folder.name())?
                .is_some_and(|kind| kind != Kind::Folder)
            {
                return Ok(());
            }
        }
        let folder = self.target.descend(&path.parent())?;
        if folder.kind(path.name())?.is_some_and(|kind| kind != Kind::File) {
            return Ok(());
        }
        let Some(new) = new else { return self.write(path, None, lowered) };
        let old = old.unwrap_or(Id(new.0.kind().null()));
        let mut text = folder.read(path.name(), MAX_FILE)?.unwrap_or_default();
        match text.lines_with_terminator().next_back() {
            Some(last)
                if last.starts_with(format!("{new} {old} {AUTHOR} ").as_bytes())
                    && last.ends_with(&[b"\t", &reverse[..], b"\n"].concat()) =>
            {
                text.truncate(text.len() - last.len());
            }
            _ => {
                let start = format!("{old} {new} {AUTHOR} {} +0000\t", Time::now().secs);
                text.extend([start.as_bytes(), &note, b"\n"].concat());
            }
        }
        self.write(path, Some(&text), lowered)
    }

    fn restage(
        &self,
        checkout: &TreePath,
        entries: &[Restaged],
        lowered: &mut Lowered,
    ) -> io::Result<()> {
        let folder = self.target.descend(checkout)?;
        let first = entries.iter().flat_map(|change| change.old.iter().chain(&change.new)).next();
        let kind =
            first.map_or_else(|| hash_kind(self.target), |staged| Ok(staged.entry.id.0.kind()))?;
        // Noted before the index is read, so that a write in between is a conflict and is not lost.
        let (before, item) = (folder.hashed(b"index")?, folder.item(b"index")?);
        let mut state = index::read(&folder, Some(kind))?;
        let written =
            if let Some(Item::OnDisk(_, stat)) = item { stat.mtime.secs } else { i64::MAX };
        let (applied, clashes) = index::apply(&mut state, entries, written);
        lowered
            .conflicts
            .extend(clashes.iter().map(|path| format!("{} is staged differently", escape(path))));
        if !applied.is_empty() {
            self.replace(&checkout.join("index"), before, Some(&index::to_bytes(state)?), lowered)?;
            lowered.applied.push(Move::Index { checkout: checkout.clone(), entries: applied });
        }
        Ok(())
    }

    fn write(
        &self,
        path: &TreePath,
        content: Option<&[u8]>,
        lowered: &mut Lowered,
    ) -> io::Result<()> {
        self.replace(path, self.target.node_at(path)?, content, lowered)
    }

    fn replace(
        &self,
        path: &TreePath,
        before: Option<Node>,
        content: Option<&[u8]>,
        lowered: &mut Lowered,
    ) -> io::Result<()> {
        let lock = [path.name(), b".lock"].concat();
        if self.target.descend(&path.parent())?.kind(&lock)?.is_some() {
            lowered.conflicts.push(format!("git is at work, or has left {path}.lock behind"));
        }
        let mode = before.as_ref().filter(|node| !node.is_folder()).and_then(Node::mode);
        // A repository that a group shares has wider modes, as its HEAD shows.
        let mode = mode.map_or_else(
            || {
                io::Result::Ok(
                    self.target.hashed(b"HEAD")?.and_then(|head| head.mode()).unwrap_or(0o644),
                )
            },
            Ok,
        )?;
        let after = content.map(|content| self.blobs.put_file(content, mode)).transpose()?;
        if before != after {
            lowered.changes.push(Change {
                path: self.target.path().join(path.as_bytes()),
                before,
                after,
            });
        }
        Ok(())
    }
}

/// Refs that are gone leave their folders, which must make way for a ref of the same name.
fn remove_folders_in(folder: &View, changes: &mut Vec<Change>) -> io::Result<()> {
    for name in folder.names()? {
        if let before @ Some(Node::Folder { .. }) = folder.hashed(&name)? {
            changes.push(Change { path: folder.path().join(&name), before, after: None });
            remove_folders_in(&folder.enter(&name)?, changes)?;
        }
    }
    Ok(())
}

fn deleted_by(moves: &[Move]) -> Vec<TreePath> {
    let deleted = |change: &Move| match change {
        Move::Ref { name, new: None, .. } => Some(name.clone()),
        Move::Stash { new, .. } if new.is_empty() => Some(TreePath::root().join(stash::REF)),
        _ => None,
    };
    moves.iter().filter_map(deleted).collect()
}
