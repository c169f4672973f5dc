//! Reading objects: from the user's repository, or else from a task's, checked by hash.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::path::Path;

use bstr::{BStr, BString, ByteSlice};
use flate2::bufread::ZlibDecoder;
use gix::objs::{Exists, Find, FindHeader, Kind};
use gix::odb::pack::{self, Bundle};
use kule_tree::{TreePath, View};

use crate::config::hash_kind;
use crate::{Id, MAX_FILE, damaged, guarded};

pub struct Objects {
    /// The task's git folder, frozen.
    pub(crate) dir: View,
    pub(crate) hash: gix::hash::Kind,
    /// The commits whose parents a shallow clone lacks.
    pub(crate) shallow: HashSet<Id>,
    real: Option<gix::odb::Handle>,
    packs: OnceCell<Vec<Pack>>,
}

pub(crate) struct Pack {
    /// Its file name without the extension.
    pub(crate) stem: BString,
    pub(crate) bundle: Bundle,
}

impl Objects {
    /// `real` is the user's git folder, which need not exist.
    pub fn open(dir: &View, real: &Path) -> io::Result<Self> {
        let hash = hash_kind(dir)?;
        let real = gix::odb::at(real.join("objects"), hash).ok();
        Ok(Self { dir: dir.clone(), hash, shallow: shallow(dir)?, real, packs: OnceCell::new() })
    }

    pub fn user_has(&self, id: Id) -> bool {
        id.0.is_empty_tree()
            || self.real.as_ref().is_some_and(|real| real.exists(&id.0).unwrap_or(false))
    }

    /// Of an object that the user has, without reading it.
    pub fn size(&self, id: Id) -> Option<u64> {
        let real = self.real.as_ref().filter(|_| id.0.kind() == self.hash)?;
        Some(real.try_header(&id.0).ok()??.size)
    }

    pub(crate) fn read(&self, id: Id) -> io::Result<(Kind, Vec<u8>)> {
        let mut data = Vec::new();
        if id.0.kind() != self.hash {
            return Err(missing(id));
        } else if id.0.is_empty_tree() {
            return Ok((Kind::Tree, data));
        } else if let Some(Ok(Some(found))) =
            self.real.as_ref().map(|real| real.try_find(&id.0, &mut data))
        {
            return Ok((found.kind, found.data.to_vec()));
        } else if let Some(kind) = self.read_loose(id, Some(&mut data))? {
            return Ok((kind, data));
        }
        let pack = self.pack_of(id).ok_or_else(|| missing(id))?;
        let found = guarded(|| {
            pack.bundle.find(&id.0, &mut data, &mut Default::default(), &mut pack::cache::Never)
        });
        let (found, _) = found
            .ok()
            .flatten()
            .filter(|(found, _)| found.verify_checksum(&id.0).is_ok())
            .ok_or_else(|| missing(id))?;
        Ok((found.kind, found.data.to_vec()))
    }

    /// Checks a loose object, if there is one, without holding it in memory unless `keep` asks.
    pub(crate) fn read_loose(
        &self,
        id: Id,
        mut keep: Option<&mut Vec<u8>>,
    ) -> io::Result<Option<Kind>> {
        let path = loose_path(id);
        let Some(file) = self.dir.descend(&path.parent())?.open(path.name())? else {
            return Ok(None);
        };
        let mut object = BufReader::with_capacity(1 << 16, ZlibDecoder::new(BufReader::new(file)));
        let mut header = Vec::new();
        object.by_ref().take(32).read_until(0, &mut header).map_err(|_| missing(id))?;
        let (kind, mut left, _) =
            gix::objs::decode::loose_header(&header).map_err(|_| missing(id))?;
        if keep.is_some() && left > MAX_FILE {
            return Err(missing(id));
        }
        let mut hasher = gix::hash::hasher(self.hash);
        hasher.update(&header);
        while let chunk @ [_, ..] = object.fill_buf().map_err(|_| missing(id))? {
            let length = chunk.len();
            left = left.checked_sub(length as u64).ok_or_else(|| missing(id))?;
            hasher.update(chunk);
            keep.iter_mut().for_each(|data| data.extend(chunk));
            object.consume(length);
        }
        let has_trailer = !object.into_inner().into_inner().fill_buf()?.is_empty();
        let is_sound =
            left == 0 && !has_trailer && hasher.try_finalize().is_ok_and(|found| found == id.0);
        if is_sound { Ok(Some(kind)) } else { Err(missing(id)) }
    }

    pub(crate) fn pack_of(&self, id: Id) -> Option<&Pack> {
        let open = || {
            let folder = self.dir.descend(&TreePath::root().join("objects/pack")).ok()?;
            let names = folder.names().ok()?;
            Some(
                names
                    .iter()
                    .filter_map(|name| {
                        Some(self.open_pack(&folder, name.strip_suffix(b".idx")?)?.0)
                    })
                    .collect(),
            )
        };
        let packs = self.packs.get_or_init(|| open().unwrap_or_default());
        packs.iter().find(|pack| guarded(|| pack.bundle.index.lookup(id.0).ok_or("")).is_ok())
    }

    /// Checks each object of a pack in `folder` by its hash.
    pub(crate) fn verify_pack(&self, folder: &View, stem: &BStr) -> io::Result<()> {
        let gone = || damaged(format!("pack {stem} is missing or damaged"));
        let (Pack { bundle, .. }, _held_open) = self.open_pack(folder, stem).ok_or_else(gone)?;
        guarded(|| {
            bundle.verify_integrity(&mut gix::progress::Discard, &|| false, Default::default())
        })
        .map(drop)
    }

    /// Also returns the pack's file, since its path is good only while that is open.
    fn open_pack(&self, folder: &View, stem: &[u8]) -> Option<(Pack, File)> {
        let open = |extension: &str| folder.open(&[stem, extension.as_bytes()].concat()).ok()?;
        // The library wants a path, and only this one is sure to name the file that was opened.
        let path = |file: &File| format!("/dev/fd/{}", file.as_raw_fd());
        let (index, data) = (open(".idx")?, open(".pack")?);
        let index = guarded(|| pack::index::File::at(path(&index), self.hash)).ok()?;
        let pack = guarded(|| pack::data::File::at(path(&data), self.hash))
            .ok()?
            .with_decode_limits(pack::data::DecodeLimits {
                max_entry_bytes: Some(MAX_FILE),
                max_decode_workspace_bytes: Some(3 * MAX_FILE),
            });
        Some((Pack { stem: stem.into(), bundle: Bundle { pack, index } }, data))
    }
}

pub(crate) fn shallow(dir: &View) -> io::Result<HashSet<Id>> {
    Ok(ByteSlice::lines(&dir.read(b"shallow", MAX_FILE)?.unwrap_or_default()[..])
        .filter_map(Id::from_hex)
        .collect())
}

pub(crate) fn loose_path(id: Id) -> TreePath {
    let hex = id.to_string();
    TreePath::root().join("objects").join(&hex[..2]).join(&hex[2..])
}

fn missing(id: Id) -> io::Error {
    damaged(format!("object {} is missing or damaged", id.short()))
}
