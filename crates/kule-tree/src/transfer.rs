//! Copying a file's content.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use crate::Hash;

const CHUNK: usize = 256 << 10;
static ZEROS: [u8; CHUNK] = [0; CHUNK];

/// Copies through memory, a chunk at a time, and returns the hash and size of just what was written.
pub(crate) fn copy_hashing(mut from: impl Read, to: &File) -> io::Result<(Hash, u64)> {
    let mut hasher = blake3::Hasher::new();
    let mut chunk = Vec::with_capacity(CHUNK);
    loop {
        chunk.clear();
        let offset = hasher.count();
        from.by_ref().take(CHUNK as u64).read_to_end(&mut chunk)?;
        hasher.update(&chunk);
        if chunk.len() < CHUNK {
            to.write_all_at(&chunk, offset)?;
            if chunk.is_empty() && offset > 0 {
                to.set_len(offset)?;
            }
            return Ok((Hash(hasher.finalize().into()), hasher.count()));
        }
        // A chunk of zeros becomes a hole, so that a sparse file stays one.
        if chunk != ZEROS {
            to.write_all_at(&chunk, offset)?;
        }
    }
}
