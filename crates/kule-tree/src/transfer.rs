//! Copying a file's content.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use rustix::io::Errno;

use crate::{Hash, Stat};

const CHUNK: usize = 256 << 10;

/// Copies in the kernel, by reflink where the disk has them, and keeps holes.
pub(crate) fn clone_content(from: &File, stat: &Stat, to: &File) -> io::Result<()> {
    if stat.allocated >= stat.size {
        return copy_range(from, to, 0, stat.size);
    }
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(from, rustix::fs::SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return to.set_len(stat.size),
            start => start?,
        };
        end = rustix::fs::seek(from, rustix::fs::SeekFrom::Hole(start))?;
        copy_range(from, to, start, end)?;
    }
}

fn copy_range(mut from: &File, mut to: &File, mut start: u64, end: u64) -> io::Result<()> {
    while start < end {
        let (length, mut at) = ((end - start).min(1 << 30) as usize, start);
        match rustix::fs::copy_file_range(from, Some(&mut start), to, Some(&mut at), length) {
            Ok(1..) => {}
            // Between two file systems the call is refused; the library knows the next best way.
            Ok(0) | Err(_) => {
                from.seek(SeekFrom::Start(start))?;
                to.seek(SeekFrom::Start(start))?;
                return io::copy(&mut from.take(end - start), &mut to).map(drop);
            }
        }
    }
    Ok(())
}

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
        if chunk.iter().any(|&byte| byte != 0) {
            to.write_all_at(&chunk, offset)?;
        }
    }
}
