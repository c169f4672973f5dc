//! Hashes of files already read, so that a second look costs a stat.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use parking_lot::Mutex;

use crate::{Blobs, Hash, Node, Stat, Time, TreePath, View};

type Key = (u64, u64, Time, Time);

pub struct Hashes {
    known: HashMap<Key, Hash>,
    used: Mutex<HashMap<Key, Hash>>,
    started: Time,
    boot: String,
}

impl Default for Hashes {
    fn default() -> Self {
        Self {
            known: HashMap::new(),
            used: Mutex::default(),
            started: Time::now(),
            boot: String::new(),
        }
    }
}

impl Hashes {
    /// A file that is missing or damaged gives an empty cache. So does one from another `boot`:
    /// a power cut can lose content and keep its times.
    pub fn load(path: &Path, boot: &str) -> Self {
        let bytes = fs::read(path).unwrap_or_default();
        let sound = bytes.split_first_chunk().filter(|(sum, body)| Hash(**sum) == Hash::of(body));
        let saved = sound.and_then(|(_, body)| postcard::from_bytes::<(&str, _)>(body).ok());
        let known = saved.and_then(|(saved_in, known)| (saved_in == boot).then_some(known));
        Self { known: known.unwrap_or_default(), boot: boot.into(), ..Self::default() }
    }

    /// Keeps the hashes that were used. A write through a shared mapping leaves a file's times
    /// alone, so `is_safe` says whether nothing could have had the files mapped.
    pub fn save_if(&self, path: &Path, is_safe: impl FnOnce() -> bool) -> io::Result<()> {
        let used = self.used.lock();
        if used.keys().all(|key| self.known.contains_key(key)) || !is_safe() {
            return Ok(());
        }
        let body = postcard::to_stdvec(&(&self.boot, &*used)).map_err(io::Error::other)?;
        // Truncating a file to rewrite it makes ext4 flush it on close.
        let _ = fs::remove_file(path);
        fs::write(path, [&Hash::of(&body).0[..], &body].concat())
    }

    /// What is at `path` below `view`.
    pub fn node_at(&self, view: &View, path: &TreePath) -> io::Result<Option<Node>> {
        let (folder, name) = (view.descend(&path.parent())?, path.name());
        folder.item(name)?.map_or(Ok(None), |item| {
            folder.node(name, &item, |file, stat| self.digest(file, stat, None))
        })
    }

    /// Hashes a file. With `keep`, its content is in that store afterwards.
    pub(crate) fn digest(
        &self,
        file: File,
        stat: &Stat,
        keep: Option<&Blobs>,
    ) -> io::Result<(Hash, u64)> {
        let key = (stat.ino, stat.size, stat.mtime, stat.ctime);
        let (hash, size) = match (self.known.get(&key), keep) {
            (Some(&hash), None) => (hash, stat.size),
            (Some(&hash), Some(blobs)) if blobs.holds(hash, stat.size) => (hash, stat.size),
            (_, Some(blobs)) => blobs.check_room(stat.size).and_then(|()| blobs.put(file))?,
            (None, None) => Hash::of_reader(file)?,
        };
        if !stat.is_racy(self.started) {
            self.used.lock().insert(key, hash);
        }
        Ok((hash, size))
    }
}
