//! A folder of a base, a copy or a workspace, read the same way whichever it is.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::ops::Bound;
use std::sync::Arc;

use bstr::BString;

use crate::context::{At, present};
use crate::mask::{Mask, masked};
use crate::{Blobs, Dir, Hash, Kind, Node, Stat, TreePath};

/// The paths where a task's base is no longer its snapshot. `None` is a path that is gone.
pub type Overrides = BTreeMap<TreePath, Option<Node>>;

/// One folder of a tree. A view of a folder that is not there is empty.
#[derive(Clone, Debug, Default)]
pub struct View {
    path: TreePath,
    /// This folder in each layer that shows through, topmost first.
    layers: Vec<Dir>,
    origin: Origin,
    mask: Option<Arc<dyn Mask>>,
    overrides: Option<(Arc<Overrides>, Blobs)>,
    /// Another tree that appears in this folder, under the name that ends its path.
    graft: Option<Arc<View>>,
    /// Whether `layers[0]` belongs to the tree's topmost layer.
    has_top: bool,
    /// Whether the topmost layer hides the others here.
    opaque: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Origin {
    #[default]
    Plain,
    Layered,
}

/// An entry of a view, before its content is read.
#[derive(Clone, Debug)]
pub enum Item {
    OnDisk(Dir, Stat),
    Overridden(Node),
}

impl View {
    pub fn plain(root: Dir) -> Self {
        Self { layers: vec![root], ..Self::default() }
    }

    /// The user's folder, as a task may see it.
    pub fn masked(&self, mask: Option<Arc<dyn Mask>>) -> Self {
        Self { mask, ..self.clone() }
    }

    /// What an overlay of these layers would show, topmost first. Nothing needs to be mounted.
    pub fn layered(layers: Vec<Dir>) -> Self {
        Self { layers, origin: Origin::Layered, has_top: true, ..Self::default() }
    }

    pub fn with_overrides(&self, overrides: Arc<Overrides>, blobs: &Blobs) -> Self {
        let overrides = (!overrides.is_empty()).then(|| (overrides, blobs.clone()));
        Self { overrides, ..self.clone() }
    }

    /// Shows another tree in this top folder, as `name`.
    pub fn with_graft(self, name: &[u8], tree: Self) -> Self {
        Self { graft: Some(Arc::new(Self { path: self.path.join(name), ..tree })), ..self }
    }

    fn grafted(&self, name: &[u8]) -> Option<&Self> {
        self.graft.as_deref().filter(|graft| graft.path.name() == name)
    }

    pub fn path(&self) -> &TreePath {
        &self.path
    }

    pub fn item(&self, name: &[u8]) -> io::Result<Option<Item>> {
        if self.grafted(name).is_some() {
            return Ok(Some(Item::Overridden(Node::Folder { mode: 0o755 })));
        }
        if let Some(node) = self.overridden(name) {
            return Ok(node.clone().map(Item::Overridden));
        }
        for layer in &self.layers {
            match layer.stat(name).at(Shown(self, name))? {
                Some(stat) if stat.kind == Kind::Whiteout && self.origin == Origin::Layered => {
                    break;
                }
                Some(stat) if layer.spells(name).at(Shown(self, name))? => {
                    return Ok(Some(Item::OnDisk(layer.clone(), stat)));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn overridden(&self, name: &[u8]) -> Option<&Option<Node>> {
        self.overrides.as_ref()?.0.get(&self.path.join(name))
    }

    pub fn kind(&self, name: &[u8]) -> io::Result<Option<Kind>> {
        Ok(self.item(name)?.map(|item| item.kind()))
    }

    /// Whether both views have the very same entry on disk at `name`.
    pub fn shares(&self, other: &Self, name: &[u8]) -> bool {
        matches!((self.item(name), other.item(name)), (Ok(Some(Item::OnDisk(_, one))), Ok(Some(Item::OnDisk(_, other)))) if one == other)
    }

    pub fn enter(&self, name: &[u8]) -> io::Result<Self> {
        if let Some(graft) = self.grafted(name) {
            return Ok(Self {
                overrides: self.overrides.clone(),
                mask: self.mask.clone(),
                ..graft.clone()
            });
        }
        let path = self.path.join(name);
        path.check_depth()?;
        if self.overridden(name).is_some_and(|node| !node.as_ref().is_some_and(Node::is_folder)) {
            return Ok(Self { path, ..Self::default() });
        }
        let mut view = Self {
            path,
            origin: self.origin,
            mask: self.mask.clone(),
            overrides: self.overrides.clone(),
            ..Self::default()
        };
        for (depth, layer) in self.layers.iter().enumerate() {
            let Some(dir) = present(layer.enter(name)).at(&view.path)? else {
                if layer.stat(name).at(&view.path)?.is_some() { break } else { continue }
            };
            if !layer.spells(name).at(&view.path)? {
                continue;
            }
            let top = depth == 0 && self.has_top;
            view.has_top |= top;
            view.opaque = top && dir.is_opaque().at(&view.path)?;
            view.layers.push(dir);
            if view.opaque {
                break;
            }
        }
        Ok(view)
    }

    pub fn descend(&self, path: &TreePath) -> io::Result<Self> {
        path.components().try_fold(self.clone(), |view, name| view.enter(name))
    }

    /// The names in this folder, and perhaps some whose entries are gone.
    pub fn names(&self) -> io::Result<BTreeSet<BString>> {
        let mut names = self.logical_names();
        for layer in &self.layers {
            names.extend(layer.names().at(&self.path)?);
        }
        Ok(names)
    }

    /// The names that the topmost layer has, or `None` if it hides the rest.
    pub(crate) fn top_names(&self) -> io::Result<Option<Vec<BString>>> {
        match self.layers.first() {
            _ if self.opaque => Ok(None),
            Some(top) if self.has_top => top.names().map(Some).at(&self.path),
            _ => Ok(Some(Vec::new())),
        }
    }

    /// The names here that no layer need have: overrides, folders that lead to one, and a graft.
    pub(crate) fn logical_names(&self) -> BTreeSet<BString> {
        let graft = self.graft.iter().map(|graft| graft.path.name());
        let overrides = self
            .overrides
            .iter()
            .flat_map(|shared| shared.0.range((Bound::Excluded(&self.path), Bound::Unbounded)));
        let below = overrides.map_while(|(path, _)| path.below(&self.path));
        below
            .filter_map(|rest| rest.split(|&byte| byte == b'/').next())
            .chain(graft)
            .map(BString::from)
            .collect()
    }

    /// Opens a regular file.
    pub fn open(&self, name: &[u8]) -> io::Result<Option<File>> {
        match (self.item(name)?, &self.overrides) {
            (Some(Item::OnDisk(dir, Stat { kind: Kind::File, .. })), _) => {
                Ok(self.open_in(&dir, name)?.map(|(file, _)| file))
            }
            (Some(Item::Overridden(Node::File { hash, .. })), Some((_, blobs))) => {
                if let Some(blob) = blobs.open(hash).at(Shown(self, name))? {
                    return Ok(Some(blob));
                }
                // A path that went back to what the snapshot has needs no blob.
                let below = Self { overrides: None, ..self.clone() };
                match below.hashed(name)?.and_then(|node| node.hash()) {
                    Some(found) if found == hash => below.open(name),
                    _ => Err(crate::contents::damaged(&self.path.join(name))),
                }
            }
            _ => Ok(None),
        }
    }

    /// The folder on disk that `name` comes from.
    pub(crate) fn holder(&self, name: &[u8]) -> io::Result<Dir> {
        match (&self.layers[..], self.origin) {
            ([only], Origin::Plain) => Ok(only.clone()),
            _ => match self.item(name)? {
                Some(Item::OnDisk(dir, _)) => Ok(dir),
                _ => Err(io::ErrorKind::NotFound.into()),
            },
        }
    }

    /// Whether this folder is on disk.
    pub(crate) fn exists(&self) -> bool {
        !self.layers.is_empty()
    }

    pub(crate) fn open_in(&self, dir: &Dir, name: &[u8]) -> io::Result<Option<(File, Stat)>> {
        match (present(dir.open_file(name)).at(Shown(self, name))?, self.mask_of(name)) {
            (Some((file, stat)), Some(mask)) => {
                Ok(Some((masked(mask, &self.path.join(name), file)?, stat)))
            }
            (opened, _) => Ok(opened),
        }
    }

    /// The mask that a file of this name is read through.
    pub(crate) fn mask_of(&self, name: &[u8]) -> Option<&dyn Mask> {
        self.mask.as_deref().filter(|mask| mask.covers(&self.path.join(name)))
    }

    /// Reads a regular file of at most `limit` bytes. A longer one is an error.
    pub fn read(&self, name: &[u8], limit: u64) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = self.open(name)? else { return Ok(None) };
        let size = file.metadata()?.len();
        if size > limit {
            let message = format!("{} is over the limit of {} MiB", Shown(self, name), limit >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        file.take(limit).read_to_end(&mut bytes).at(Shown(self, name))?;
        Ok(Some(bytes))
    }

    /// Reads an item of this folder, with `digest` for a file's content. `None` if it has just gone.
    pub(crate) fn node(
        &self,
        name: &[u8],
        item: &Item,
        digest: impl FnOnce(File, &Stat) -> io::Result<(Hash, u64)>,
    ) -> io::Result<Option<Node>> {
        let (dir, stat) = match item {
            Item::Overridden(node) => return Ok(Some(node.clone())),
            Item::OnDisk(dir, stat) => (dir, stat),
        };
        Ok(match stat.kind {
            Kind::Folder => Some(Node::Folder { mode: stat.mode }),
            Kind::Symlink => present(dir.read_link(name))
                .at(Shown(self, name))?
                .map(|target| Node::Symlink { target }),
            Kind::File => match self.open_in(dir, name)? {
                Some((file, stat)) => {
                    let (hash, size) = digest(file, &stat).at(Shown(self, name))?;
                    Some(Node::File { mode: stat.mode, size, hash })
                }
                None => None,
            },
            kind => Some(Node::Special { kind }),
        })
    }

    /// What is at `path` below this folder.
    pub fn node_at(&self, path: &TreePath) -> io::Result<Option<Node>> {
        self.descend(&path.parent())?.hashed(path.name())
    }

    /// What is at `name` now, by its content.
    pub fn hashed(&self, name: &[u8]) -> io::Result<Option<Node>> {
        self.item(name)?
            .map_or(Ok(None), |item| self.node(name, &item, |file, _| Hash::of_reader(file)))
    }
}

/// Finds the folders of many paths in order, and opens each once for all the paths next to each other in it.
pub struct Cursor<'a> {
    root: &'a View,
    last: (TreePath, View),
}

impl<'a> Cursor<'a> {
    pub fn new(root: &'a View) -> Self {
        Self { root, last: (TreePath::root(), root.clone()) }
    }

    pub fn folder_of(&mut self, path: &TreePath) -> io::Result<&View> {
        let parent = path.parent();
        if parent != self.last.0 {
            self.last = (parent.clone(), self.root.descend(&parent)?);
        }
        Ok(&self.last.1)
    }
}

impl Item {
    pub fn kind(&self) -> Kind {
        match self {
            Self::OnDisk(_, stat) => stat.kind,
            Self::Overridden(node) => node.kind(),
        }
    }
}

/// An entry's path, built only if an error needs it.
struct Shown<'a>(&'a View, &'a [u8]);

impl std::fmt::Display for Shown<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.path.join(self.1).fmt(out)
    }
}
