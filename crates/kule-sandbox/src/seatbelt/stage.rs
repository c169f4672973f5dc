//! Making a layout's folders, links and files. Another run of the task may be at work in them.

use std::fs;
use std::io;
use std::path::Path;

use rustix::fs::OFlags;

use super::layout::{Access, Content, Entry, Layout};
use crate::places;

pub(crate) fn stage(layout: &Layout) -> io::Result<()> {
    let mut writable = layout.rules.iter().filter(|(_, access)| **access == Access::Write);
    writable.try_for_each(|(folder, _)| fs::create_dir_all(folder))?;
    layout.entries.iter().try_for_each(|entry| {
        make(entry).map_err(|error| {
            io::Error::other(format!("{}: {error}", entry.top.join(&entry.path).display()))
        })
    })
}

fn make(Entry { top, path, content }: &Entry) -> io::Result<()> {
    let name = path.file_name().ok_or(io::ErrorKind::InvalidInput)?;
    let mut folders = path.parent().into_iter().flat_map(Path::iter);
    let parent = folders.try_fold(places::open_folder(top)?, |parent, name| {
        places::enter(&parent, name, OFlags::RDONLY)
    })?;
    match content {
        Content::Link(target) => places::link(&parent, name, target),
        Content::Folder => places::place(&parent, name, true).map(drop),
        Content::File(text) => {
            // By rename, since the name could be a second one of some other file.
            let draft = format!(".kule-{}", std::process::id());
            places::write(&parent, draft.as_ref(), text)?;
            Ok(rustix::fs::renameat(&parent, draft, &parent, places::place(&parent, name, false)?)?)
        }
    }
}
