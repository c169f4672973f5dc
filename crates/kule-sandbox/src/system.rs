//! The part of every view that shows the operating system.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use crate::os::{self, GUARDED, SHOWN};
use crate::{AbsPath, Mount, Source};

/// Whether every view shows this path.
pub fn is_system(path: &Path) -> bool {
    SHOWN.iter().any(|shown| path.starts_with(shown))
}

/// The mounts that make a usable system with `home` as the user's home. None of `secret` shows in
/// it, and no socket shows in it or in `also_shown`, which the caller mounts.
pub fn system_mounts(
    user: &str,
    home: &AbsPath,
    also_shown: &[&Path],
    secret: &[&AbsPath],
) -> Vec<Mount> {
    let mut mounts: Vec<Mount> = SHOWN.into_iter().filter_map(shown).collect();
    let is_shown =
        |path: &Path| is_system(path) || also_shown.iter().any(|top| path.starts_with(top));
    let mut hidden: Vec<AbsPath> =
        secret.iter().map(|&path| path.clone()).filter(|path| is_system(path)).collect();
    let sockets = os::sockets_to_hide()
        .into_iter()
        .filter(|path| is_shown(path))
        .filter_map(|path| AbsPath::real(path).ok());
    hidden.extend(sockets.filter(|path| {
        is_shown(path) && path.metadata().is_ok_and(|found| found.file_type().is_socket())
    }));
    // Root stays the owner of the system's files without any capability, and groups stay in force too.
    let own_group = rustix::process::getegid();
    if rustix::process::geteuid().is_root()
        || rustix::process::getgroups()
            .map_or(true, |groups| groups.iter().any(|&group| group != own_group))
    {
        for folder in GUARDED {
            find_private(&AbsPath::literal(folder), &mut hidden);
        }
        find_private_entries(&AbsPath::literal("/opt"), &mut hidden);
    }
    let is_covered =
        |path: &AbsPath| hidden.iter().any(|other| other != path && path.starts_with(other));
    mounts.extend(
        hidden
            .iter()
            .filter(|path| !is_covered(path))
            .map(|at| Mount { at: at.clone(), source: Source::Hidden }),
    );

    mounts.extend(os::own_mounts(user, home));
    mounts
}

fn shown(path: &'static str) -> Option<Mount> {
    let source = match fs::symlink_metadata(path).ok()?.is_symlink() {
        true => Source::Link(fs::read_link(path).ok()?.into()),
        false => Source::ReadOnly(AbsPath::literal(path)),
    };
    Some(Mount::new(path, source))
}

fn find_private(folder: &AbsPath, found: &mut Vec<AbsPath>) {
    for public in find_private_entries(folder, found) {
        find_private(&public, found);
    }
}

/// Collects the entries that not everyone may read, and returns the other folders.
fn find_private_entries(folder: &AbsPath, found: &mut Vec<AbsPath>) -> Vec<AbsPath> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut public = Vec::new();
    for entry in entries.filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
        match entry.metadata() {
            Ok(metadata) if metadata.is_dir() && metadata.mode() & 0o005 == 0o005 => {
                public.push(folder.join(entry.file_name()))
            }
            Ok(metadata) if metadata.is_dir() || metadata.mode() & 0o004 == 0 => {
                found.push(folder.join(entry.file_name()))
            }
            _ => {}
        }
    }
    public
}
