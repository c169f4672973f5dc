//! Hashes of files already read, so that a second look costs a stat.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::{Blobs, Hash, Item, Kind, Node, Stat, Time, View, read_sealed, write_sealed};

type Key = (u64, u64, Time, Time);

#[derive(Default)]
pub struct Hashes {
    known: HashMap<Key, Hash>,
    used: Mutex<Vec<(Key, Hash)>>,
    has_learned: AtomicBool,
    boot: String,
}

/// Where a file's content is to be stored, unless the file turns out to be this node.
pub(crate) type Keep<'a> = (&'a Blobs, Option<&'a Node>);

/// To read this much again takes longer than to wait until its times can be trusted.
const WORTH_WAITING: u64 = 64 << 20;

impl Hashes {
    /// A file that is missing or damaged gives an empty cache. So does one from another `boot`:
    /// a power cut can lose content and keep its times.
    pub fn load(path: &Path, boot: &str) -> Self {
        let saved = read_sealed::<(String, _)>(path);
        let known = saved.and_then(|(saved_in, known)| (saved_in == boot).then_some(known));
        Self { known: known.unwrap_or_default(), boot: boot.into(), ..Self::default() }
    }

    /// Keeps the hashes that were used. A write through a shared mapping leaves a file's times
    /// alone, so `is_safe` says whether nothing could have had the files mapped.
    pub fn save_if(&self, path: &Path, is_safe: impl FnOnce() -> bool) -> io::Result<()> {
        if !self.has_learned.load(Relaxed) || !is_safe() {
            return Ok(());
        }
        write_sealed(path, &(&self.boot, &*self.used.lock()))
    }

    /// What is at `name` in a folder.
    pub fn node_in(&self, folder: &View, name: &[u8]) -> io::Result<Option<Node>> {
        folder.item(name)?.map_or(Ok(None), |item| self.node(folder, name, &item, None))
    }

    /// Reads an item of a folder. `None` if it has just gone.
    pub(crate) fn node(
        &self,
        folder: &View,
        name: &[u8],
        item: &Item,
        keep: Option<Keep<'_>>,
    ) -> io::Result<Option<Node>> {
        let node = |stat: &Stat, (hash, size)| Node::File { mode: stat.mode, size, hash };
        let store =
            |node: &Node| keep.filter(|(_, but)| *but != Some(node)).map(|(blobs, _)| blobs);
        if let Item::OnDisk(_, stat @ Stat { kind: Kind::File, .. }) = item
            && let Some(&hash) = self.known.get(&key(stat))
            && let known = node(stat, (hash, stat.size))
            && store(&known).is_none_or(|blobs| blobs.has(&known))
        {
            self.used.lock().push((key(stat), hash));
            return Ok(Some(known));
        }
        folder.node(name, item, |file, stat| {
            if stat.size > WORTH_WAITING && stat.is_racy(Time::now()) {
                std::thread::sleep(crate::stat::TICK);
            }
            // What a mask hides can change while the file does not.
            let is_lasting = !stat.is_racy(Time::now()) && folder.mask_of(name).is_none();
            let mut found = Hash::of_reader(&file)?;
            if let Some(blobs) = store(&node(stat, found)) {
                found = blobs.put_again(found, file)?;
            }
            if is_lasting {
                self.used.lock().push((key(stat), found.0));
                self.has_learned.store(true, Relaxed);
            }
            Ok(found)
        })
    }
}

fn key(stat: &Stat) -> Key {
    (stat.ino, stat.size, stat.mtime, stat.ctime)
}
