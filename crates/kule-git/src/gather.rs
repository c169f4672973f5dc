//! Collecting the objects that the user's repository needs for a task's moves.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use bstr::ByteSlice;
use flate2::{Compression, write::ZlibEncoder};
use gix::objs::Kind;
use kule_tree::{Blobs, Change, Contents, Node, TreePath, View};

use crate::objects::{Pack, loose_path, shallow};
use crate::refs::UNDER_WAY;
use crate::role::top_name;
use crate::{Entry, Id, MAX_FILE, Move, Objects, damaged};

/// Returns, as new files of the git folder `target`, the objects that `moves` and `named` reach and the user lacks.
/// Each has been checked by its hash.
pub fn gather(
    objects: &Objects,
    moves: &[Move],
    named: &[Id],
    target: &View,
    blobs: &Blobs,
) -> io::Result<Vec<Change>> {
    let mut files: Vec<(TreePath, Node)> = Vec::new();
    let mut packed: BTreeMap<&[u8], (&Pack, Vec<Id>)> = BTreeMap::new();
    let packs = objects.dir.descend(&TreePath::root().join("objects/pack"))?;
    let is_partial = packs.names()?.iter().any(|name| name.ends_with(b".promisor"));
    for id in needed(objects, moves, named)? {
        if objects.read_loose(id, None)?.is_some() {
            files.push(as_it_is(objects, loose_path(id), blobs)?);
        } else if let Some(pack) = objects.pack_of(id) {
            packed.entry(&pack.stem).or_insert((pack, Vec::new())).1.push(id);
        } else if !is_partial {
            objects.read(id)?;
        }
    }
    for (pack, ids) in packed.into_values() {
        // In a partial clone, an object may name a missing one only while it lies in a pack marked so.
        let is_promised = packs.kind(&[&pack.stem, &b".promisor"[..]].concat())?.is_some();
        // A clone or a large fetch keeps its deltas. A few objects out of a repack do not bring all of it.
        if is_promised
            || (ids.len() > 100 && ids.len() * 2 > pack.bundle.index.num_objects() as usize)
        {
            objects.verify_pack(&packs, pack.stem.as_bstr())?;
            for extension in [".pack", ".idx"].into_iter().chain(is_promised.then_some(".promisor"))
            {
                let path = TreePath::root()
                    .join("objects/pack")
                    .join([&pack.stem, extension.as_bytes()].concat());
                files.push(as_it_is(objects, path, blobs)?);
            }
            continue;
        }
        for id in ids {
            let (kind, data) = objects.read(id)?;
            let mut loose = ZlibEncoder::new(Vec::new(), Compression::fast());
            loose.write_all(&gix::objs::encode::loose_header(kind, data.len() as u64))?;
            loose.write_all(&data)?;
            files.push((loose_path(id), blobs.put_file(&loose.finish()?, READ_ONLY)?));
        }
    }
    let new_file = |(path, node): (TreePath, Node)| Change {
        path: target.path().join(path.as_bytes()),
        before: None,
        after: Some(node),
    };
    Ok(files.into_iter().map(new_file).collect())
}

/// Whether `path` is a file of the git folder `dir` that needs objects which no ref need reach.
pub fn names_objects(dir: &TreePath, path: &TreePath) -> bool {
    let top = top_name(dir, path);
    UNDER_WAY.iter().chain(&["MERGE_AUTOSTASH", "shallow"]).any(|name| name.as_bytes() == top)
}

/// The objects that those files among `paths` need: the history that a shallow clone has gained since `before`,
/// and the commits of a merge or rebase that is under way, with the work that it has stashed.
pub fn named_objects<'a>(
    objects: &Objects,
    before: &View,
    paths: impl Iterator<Item = &'a TreePath>,
) -> io::Result<Vec<Id>> {
    let (dir, mut named) = (objects.dir.path(), Vec::new());
    for path in paths.filter(|path| names_objects(dir, path)) {
        if path.name() == b"shallow" {
            // Git also drops a commit from the list when it prunes it.
            let deepened = shallow(before)?.into_iter().filter(|id| !objects.shallow.contains(id));
            named.extend(
                deepened.filter_map(|id| objects.commit(id).ok()).flat_map(|commit| commit.parents),
            );
            continue;
        }
        let folder = objects
            .dir
            .descend(&TreePath::root().join(path.parent().below(dir).unwrap_or_default()))?;
        let text = folder.read(path.name(), MAX_FILE)?.unwrap_or_default();
        named.extend(
            text.fields().filter_map(Id::from_hex).filter(|&id| objects.commit(id).is_ok()),
        );
    }
    Ok(named)
}

/// An object that `moves` point at, and that is neither in the user's repository nor among `added`.
pub fn missing(objects: &Objects, moves: &[Move], added: &[Change]) -> Option<Id> {
    let paths: HashSet<&[u8]> =
        added.iter().filter_map(|change| change.path.below(objects.dir.path())).collect();
    let has_pack = paths.iter().any(|path| path.ends_with(b".pack"));
    let is_there =
        |id: Id| objects.user_has(id) || has_pack || paths.contains(loose_path(id).as_bytes());
    moves.iter().flat_map(Move::targets).map(|(id, _)| id).find(|&id| !is_there(id))
}

const READ_ONLY: u32 = 0o444;

fn as_it_is(objects: &Objects, path: TreePath, blobs: &Blobs) -> io::Result<(TreePath, Node)> {
    let Some(Node::File { size, hash, .. }) = objects.dir.node_at(&path)? else {
        return Err(damaged(format!("{path} is gone")));
    };
    let node = Node::File { mode: READ_ONLY, size, hash };
    Contents { blobs, snapshot: Some(&objects.dir) }.keep(&path, &node)?;
    Ok((path, node))
}

fn needed(objects: &Objects, moves: &[Move], named: &[Id]) -> io::Result<Vec<Id>> {
    // Each object to visit, and whether it is a blob, which names no other.
    let mut next: Vec<(Id, bool)> = moves.iter().flat_map(Move::targets).collect();
    next.extend(named.iter().map(|&id| (id, false)));
    let (mut seen, mut needed) = (HashSet::new(), Vec::new());
    while let Some((id, is_blob)) = next.pop() {
        if !seen.insert(id) || (objects.user_has(id) && !id.0.is_empty_tree()) {
            continue;
        }
        needed.push(id);
        match if is_blob { Kind::Blob } else { objects.read(id)?.0 } {
            Kind::Blob => {}
            Kind::Tree => next.extend(objects.tree(id)?.into_values().filter_map(Entry::object)),
            Kind::Tag => next.extend(objects.tagged(id)?.map(|id| (id, false))),
            Kind::Commit => {
                let commit = objects.commit(id)?;
                next.extend(commit.parents.into_iter().chain([commit.tree]).map(|id| (id, false)));
            }
        }
    }
    Ok(needed)
}
