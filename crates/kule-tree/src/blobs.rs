//! File contents, stored by hash.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::context::{At, present};
use crate::transfer::copy_hashing;
use crate::{Hash, Node, random_hex};

#[derive(Clone, Debug)]
pub struct Blobs {
    root: Arc<Path>,
}

impl Blobs {
    pub fn new(root: PathBuf) -> Self {
        Self { root: root.into() }
    }

    /// Stores what `reader` holds. It survives a power cut only after [`Blobs::persist`].
    pub fn put(&self, mut reader: impl Read + Seek) -> io::Result<(Hash, u64)> {
        let found = Hash::of_reader(&mut reader)?;
        self.put_again(found, reader)
    }

    /// The same, for content that has just been hashed. It may have changed since.
    ///
    /// A sound blob stays, since it may be on disk for good. A damaged one is mended.
    pub(crate) fn put_again(
        &self,
        (hash, size): (Hash, u64),
        mut reader: impl Read + Seek,
    ) -> io::Result<(Hash, u64)> {
        if self.is_sound(hash) {
            return Ok((hash, size));
        }
        self.check_room(size).and_then(|()| reader.rewind())?;
        // Renames between folders wait for each other, all over the disk.
        let draft = self.path(hash).with_file_name(format!("draft-{}", random_hex(8)?));
        let create = || File::options().write(true).create_new(true).mode(0o400).open(&draft);
        let stored = copy_hashing(reader, &in_shard(&draft, create)?).and_then(|stored| {
            let path = self.path(stored.0);
            if stored.0 != hash && self.is_sound(stored.0) {
                fs::remove_file(&draft)?;
            } else {
                in_shard(&path, || fs::rename(&draft, &path))?;
            }
            Ok(stored)
        });
        stored.inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// Refuses a large file that cannot fit, before it has filled the disk.
    fn check_room(&self, size: u64) -> io::Result<()> {
        let is_short =
            |disk: rustix::fs::StatVfs| disk.f_bavail.saturating_mul(disk.f_frsize) < size;
        if size > 16 << 20 && rustix::fs::statvfs(&*self.root).is_ok_and(is_short) {
            return Err(io::Error::new(
                ErrorKind::StorageFull,
                "the disk has no room for a copy to review",
            ));
        }
        Ok(())
    }

    /// Stores `bytes`, and describes them as a file.
    pub fn put_file(&self, bytes: &[u8], mode: u32) -> io::Result<Node> {
        let (hash, size) = self.put(io::Cursor::new(bytes))?;
        Ok(Node::File { mode, size, hash })
    }

    /// Waits until these blobs are on disk.
    pub fn persist(&self, hashes: impl IntoIterator<Item = Hash>) -> io::Result<()> {
        let hashes: HashSet<Hash> = hashes.into_iter().collect();
        if hashes.len() > crate::os::MANY_SYNCS {
            return crate::sync_disk(File::open(&self.root)?);
        }
        let mut paths: BTreeSet<PathBuf> = hashes.into_iter().map(|hash| self.path(hash)).collect();
        let shards: Vec<PathBuf> =
            paths.iter().filter_map(|path| Some(path.parent()?.to_owned())).collect();
        if !shards.is_empty() {
            paths.insert(self.root.to_path_buf());
        }
        paths.extend(shards);
        crate::apply::waiting_on_disk(paths.len(), || {
            paths.par_iter().try_for_each(|path| {
                File::open(path).and_then(|file| file.sync_all()).at(path.display())
            })
        })
    }

    /// Every file here, each with its hash unless it is a draft.
    pub fn list(&self) -> io::Result<Vec<(PathBuf, Option<Hash>)>> {
        let mut files = Vec::new();
        for shard in present(fs::read_dir(&self.root))?.into_iter().flatten() {
            for file in present(fs::read_dir(shard?.path()))?.into_iter().flatten() {
                let file = file?;
                let hash = blake3::Hash::from_hex(file.file_name().as_encoded_bytes());
                files.push((file.path(), hash.ok().map(|hash| Hash(hash.into()))));
            }
        }
        Ok(files)
    }

    /// Moves listed files to a folder for the caller to remove. Nothing may be using blobs meanwhile.
    pub fn set_aside(&self, files: impl Iterator<Item = PathBuf>) -> io::Result<PathBuf> {
        let aside = self.root.join("aside");
        fs::create_dir_all(&aside)?;
        for file in files {
            present(fs::rename(&file, aside.join(file.file_name().unwrap_or_default())))
                .at(file.display())?;
        }
        Ok(aside)
    }

    /// Whether a file's content is here.
    pub fn has(&self, node: &Node) -> bool {
        matches!(*node, Node::File { hash, size, .. } if self.holds(hash, size))
    }

    pub(crate) fn holds(&self, hash: Hash, size: u64) -> bool {
        fs::metadata(self.path(hash)).is_ok_and(|found| found.len() == size)
    }

    fn is_sound(&self, hash: Hash) -> bool {
        File::open(self.path(hash)).and_then(Hash::of_reader).is_ok_and(|(found, _)| found == hash)
    }

    pub(crate) fn open(&self, hash: Hash) -> io::Result<Option<File>> {
        present(File::open(self.path(hash)))
    }

    fn path(&self, hash: Hash) -> PathBuf {
        let hex = blake3::Hash::from(hash.0).to_hex();
        [&self.root, Path::new(&hex[..1]), Path::new(&*hex)].iter().collect()
    }
}

/// Runs `act`, and again after making the folder of `path` if that was missing.
fn in_shard<T>(path: &Path, act: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (act(), path.parent()) {
        (Err(error), Some(shard)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(shard).and_then(|()| act())
        }
        (result, _) => result,
    }
}
