//! Refs by value, whether loose or packed.

use std::collections::BTreeMap;
use std::{fmt, io};

use bstr::ByteSlice;
use kule_tree::{Kind, TreePath, View, escape};
use serde::{Deserialize, Serialize};

use crate::config::setting;
use crate::{Id, MAX_FILE, Move, RefKind, damaged};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    Id(Id),
    Symbolic(TreePath),
}

/// The refs of a git folder, named by their paths in it. `HEAD` and `worktrees/NAME/HEAD` are among them.
pub struct Refs {
    dir: View,
    packed: BTreeMap<TreePath, Id>,
}

/// The HEAD of each checkout, and the tips of the branches that one switches between.
pub type Heads = BTreeMap<TreePath, Target>;

pub(crate) const PACKED: &[u8] = b"packed-refs";

/// What a checkout holds in the middle of a merge, rebase or the like.
pub(crate) const UNDER_WAY: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

impl Refs {
    pub fn read(dir: &View) -> io::Result<Self> {
        let text = dir.read(PACKED, MAX_FILE)?.unwrap_or_default();
        let parse = |line: &[u8]| {
            let (id, name) = line.split_once_str(" ")?;
            Some((ref_name(name)?, Id::from_hex(id)?))
        };
        let lines = text.lines().filter(|line| !matches!(line, [] | [b'#' | b'^', ..]));
        let packed = lines
            .map(parse)
            .collect::<Option<_>>()
            .ok_or_else(|| damaged("packed-refs is damaged"))?;
        Ok(Self { dir: dir.clone(), packed })
    }

    pub fn get(&self, name: &TreePath) -> io::Result<Option<Target>> {
        let Some(text) = self.dir.descend(&name.parent())?.read(name.name(), 1 << 20)? else {
            return Ok(self.packed.get(name).copied().map(Target::Id));
        };
        let target = match text.trim_ascii_end().strip_prefix(b"ref: ") {
            Some(other) => ref_name(other).map(Target::Symbolic),
            None => Id::from_hex(text.trim_ascii_end()).map(Target::Id),
        };
        let is_named_well = name.name() == b"HEAD"
            || gix::validate::reference::name(name.as_bytes().as_bstr()).is_ok();
        target
            .filter(|_| is_named_well)
            .map(Some)
            .ok_or_else(|| damaged(format!("{name} is not a valid ref")))
    }

    /// The object that a ref leads to, if it leads to one.
    pub fn resolve(&self, name: &TreePath) -> Option<Id> {
        let targets = std::iter::successors(self.get(name).ok()?, |target| match target {
            Target::Symbolic(name) => self.get(name).ok()?,
            Target::Id(_) => None,
        });
        targets.take(5).find_map(|target| target.id())
    }

    /// The names in `folder`, such as `refs/heads`, and below it.
    pub fn names(&self, folder: impl AsRef<[u8]>) -> io::Result<Vec<TreePath>> {
        let folder = TreePath::root().join(folder);
        let mut names: Vec<TreePath> =
            self.packed().filter(|name| name.starts_with(&folder)).cloned().collect();
        let mut folders = vec![folder];
        while let Some(folder) = folders.pop() {
            let view = self.dir.descend(&folder)?;
            for name in view.names()? {
                match view.kind(&name)? {
                    Some(Kind::Folder) => folders.push(folder.join(name)),
                    Some(_) => names.push(folder.join(name)),
                    None => {}
                }
            }
        }
        Ok(names)
    }

    /// The refs that leave no room for one called `name`, as `a` and `a/b` do for each other.
    pub fn in_the_way_of(&self, name: &TreePath) -> io::Result<Vec<TreePath>> {
        let mut names = self.names(name.as_bytes())?;
        names.retain(|other| other != name);
        names.extend(name.ancestors().filter(|folder| matches!(self.get(folder), Ok(Some(_)))));
        Ok(names)
    }

    /// Why `moves` do not fit this repository's checkouts. `expected` are the mover's own, and it knew those in `busy` to be.
    pub fn obstacles(
        &self,
        moves: &[Move],
        expected: &Heads,
        busy: &[TreePath],
    ) -> io::Result<Vec<String>> {
        let is_moved = |wanted: &TreePath| {
            moves.iter().any(|change| matches!(change, Move::Ref { name, .. } if name == wanted))
        };
        let is_restaged = |head: &TreePath| {
            moves.iter().any(|change| matches!(change, Move::Index { checkout, .. } if *checkout == head.parent()))
        };
        let mut obstacles = Vec::new();
        let newly_busy: Vec<TreePath> =
            self.busy()?.into_iter().filter(|head| !busy.contains(head)).collect();
        // A switch carries the files and index of the tips that it was made with.
        for branch in switched(moves).flatten().flatten().filter(|branch| !is_moved(branch)) {
            if expected.contains_key(branch) && expected.get(branch) != self.get(branch)?.as_ref() {
                obstacles.push(format!("{} has moved", escape(RefKind::of(branch).1)));
            }
        }
        let is_bare = setting(&self.dir, "core.bare")?.is_some_and(|value| value == b"true");
        for (head, now) in self.heads()? {
            // A bare repository's own HEAD has no files that could fall behind it.
            if is_bare && head.parent().is_root() {
                continue;
            }
            let is_touched = is_moved(&head)
                || self.rebasing(&head).is_some_and(|branch| is_moved(&branch))
                || is_restaged(&head)
                || matches!(&now, Target::Symbolic(branch) if is_moved(branch));
            if is_touched && newly_busy.contains(&head) {
                obstacles.push("a merge or rebase is under way in your checkout".into());
            }
            if is_moved(&head) || expected.get(&head) == Some(&now) {
                continue;
            }
            match &now {
                Target::Symbolic(branch) if is_moved(branch) => {
                    obstacles.push(format!("{now} is checked out"))
                }
                _ if is_restaged(&head) => {
                    obstacles.push(format!("the checkout has switched to {now}"))
                }
                _ => {}
            }
        }
        Ok(obstacles)
    }

    /// The branch that a checkout is rebasing. Its HEAD is detached meanwhile, and git sets the branch at the end.
    pub fn rebasing(&self, head: &TreePath) -> Option<TreePath> {
        ["rebase-merge", "rebase-apply"].into_iter().find_map(|state| {
            let state = self.dir.descend(&head.parent().join(state)).ok()?;
            ref_name(state.read(b"head-name", 1 << 20).ok()??.trim_ascii_end())
        })
    }

    /// The commits that were pushed to a remote's branch from here, as its reflog tells.
    pub fn pushed_to(&self, name: &TreePath) -> io::Result<Vec<Id>> {
        let log = TreePath::root().join("logs").join(name.as_bytes());
        let text = self.dir.descend(&log.parent())?.read(log.name(), MAX_FILE)?.unwrap_or_default();
        let pushes = text.lines().filter(|line| line.ends_with(b"\tupdate by push"));
        Ok(pushes.filter_map(|line| Id::from_hex(line.fields().nth(1)?)).collect())
    }

    /// The tips of these branches, for [`Refs::obstacles`] to expect.
    pub fn pin<'a>(&self, branches: impl Iterator<Item = &'a TreePath>) -> Heads {
        branches.filter_map(|name| Some((name.clone(), self.get(name).ok()??))).collect()
    }

    /// The checkouts, by their HEADs, that are in the middle of a merge, rebase or the like.
    pub fn busy(&self) -> io::Result<Vec<TreePath>> {
        let is_busy = |head: &TreePath| {
            self.dir.descend(&head.parent()).is_ok_and(|checkout| {
                UNDER_WAY
                    .iter()
                    .any(|sign| checkout.kind(sign.as_bytes()).is_ok_and(|found| found.is_some()))
            })
        };
        Ok(self.heads()?.into_keys().filter(is_busy).collect())
    }

    /// The commits at the tips of the refs in these folders, and of each HEAD.
    pub fn tips(&self, folders: &[&str], with_heads: bool) -> io::Result<Vec<Id>> {
        let mut names = if with_heads { self.heads()?.into_keys().collect() } else { Vec::new() };
        for folder in folders {
            names.extend(self.names(folder)?);
        }
        Ok(names.iter().filter_map(|name| self.resolve(name)).collect())
    }

    pub fn heads(&self) -> io::Result<Heads> {
        let linked = self
            .dir
            .enter(b"worktrees")?
            .names()?
            .into_iter()
            .map(|name| TreePath::root().join("worktrees").join(name));
        let names =
            [TreePath::root()].into_iter().chain(linked).map(|checkout| checkout.join("HEAD"));
        Ok(names.filter_map(|name| Some((name.clone(), self.get(&name).ok()??))).collect())
    }

    pub(crate) fn packed(&self) -> impl Iterator<Item = &TreePath> {
        self.packed.keys()
    }
}

/// For each HEAD that `moves` switch, the branch that it leaves and the one that it goes to.
pub fn switched(moves: &[Move]) -> impl Iterator<Item = [Option<&TreePath>; 2]> {
    moves.iter().filter_map(|change| match change {
        Move::Ref { name, old, new } if RefKind::of(name).0 == RefKind::Head => {
            Some([old, new].map(|side| side.as_ref()?.branch()))
        }
        _ => None,
    })
}

fn ref_name(name: &[u8]) -> Option<TreePath> {
    gix::validate::reference::name(name.as_bstr())
        .ok()
        .filter(|name| name.starts_with(b"refs/"))
        .and_then(TreePath::new)
}

/// `packed-refs` without the named refs.
pub(crate) fn packed_without(text: &[u8], names: &[&TreePath]) -> Vec<u8> {
    let mut dropping = false;
    let kept = text.lines_with_terminator().filter(|line| {
        // A line that starts with a caret belongs to the ref above it.
        if !line.starts_with(b"^") {
            dropping = line
                .trim_ascii_end()
                .split_once_str(" ")
                .is_some_and(|(_, name)| names.iter().any(|gone| gone.as_bytes() == name));
        }
        !dropping
    });
    kept.flatten().copied().collect()
}

impl Target {
    pub fn id(&self) -> Option<Id> {
        match self {
            Self::Id(id) => Some(*id),
            Self::Symbolic(_) => None,
        }
    }

    pub fn branch(&self) -> Option<&TreePath> {
        match self {
            Self::Id(_) => None,
            Self::Symbolic(name) => Some(name),
        }
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Id(id) => format!("{id}\n").into_bytes(),
            Self::Symbolic(name) => [b"ref: ", name.as_bytes(), b"\n"].concat(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => out.write_str(&id.short()),
            Self::Symbolic(name) => out.write_str(&escape(RefKind::of(name).1)),
        }
    }
}
