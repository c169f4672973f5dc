//! Removing a tree that a task may have made unreadable, read-only or very deep.

use std::io;

use bstr::BString;

use crate::context::present;
use crate::{Dir, Kind, MAX_DEPTH, random_hex, try_map};

/// Removes `name` and all that is in it, if it is there.
pub fn remove_tree(parent: &Dir, name: &[u8]) -> io::Result<()> {
    let parent = parent.clone().lending();
    let Some(top) = open_up(&parent, name)? else { return Ok(()) };
    while !empty(&top, &top, 0)? {}
    present(parent.remove_dir(name)).map(drop)
}

/// Enters a folder and makes it writable; removes anything else.
fn open_up(parent: &Dir, name: &[u8]) -> io::Result<Option<Dir>> {
    let Some(stat) = parent.stat(name)? else { return Ok(None) };
    if stat.kind != Kind::Folder {
        return present(parent.remove_file(name)).map(|_| None);
    }
    let dir = present(parent.enter(name))?;
    if let Some(dir) = &dir
        && stat.mode & 0o700 != 0o700
    {
        dir.set_mode(0o700)?;
    }
    Ok(dir)
}

/// Empties `dir`, moving what lies too deep up to `top`. Returns whether nothing was moved.
fn empty(top: &Dir, dir: &Dir, depth: usize) -> io::Result<bool> {
    let remove = |name: &BString| {
        let Some(child) = open_up(dir, name)? else { return Ok(true) };
        if depth == MAX_DEPTH {
            rustix::fs::renameat(dir, &name[..], top, random_hex(8)?)?;
            return io::Result::Ok(false);
        }
        let done = empty(top, &child, depth + 1)?;
        present(dir.remove_dir(name)).map(|_| done)
    };
    Ok(try_map(&dir.names()?, remove)?.into_iter().all(|done| done))
}
