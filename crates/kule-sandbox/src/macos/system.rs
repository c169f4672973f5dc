//! What a run may read of macOS.

use crate::{AbsPath, Mount};

/// Programs, libraries and their settings. `/System/Volumes` leads to all of the user's files, and `/Library` has keychains.
pub(crate) const SHOWN: [&str; 24] = [
    "/usr",
    "/bin",
    "/sbin",
    "/opt",
    "/nix/store",
    "/etc",
    "/var",
    "/private/etc",
    "/private/var/select",
    "/private/var/db/timezone",
    "/private/var/db/xcode_select_link",
    "/System/Library",
    "/System/Cryptexes",
    "/System/iOSSupport",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Fonts",
    "/Library/Frameworks",
    "/Library/Java",
    "/Library/Perl",
    "/Library/Ruby",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
    "/Applications/Xcode.app",
];

/// Where a system keeps files that only some of its users may read.
pub(crate) const GUARDED: [&str; 2] = ["/private/etc", "/usr/local/etc"];

/// The Xcode that the user has chosen, whatever its name. `git` and `cc` are in it.
pub(crate) fn own_mounts(_: &str, _: &AbsPath) -> Vec<Mount> {
    let chosen = ["/var/select/developer_dir", "/var/db/xcode_select_link"].map(AbsPath::real);
    let app = |tools: AbsPath| {
        AbsPath::new(tools.ancestors().find(|top| top.extension() == Some("app".as_ref()))?)
    };
    chosen.into_iter().flatten().filter_map(app).map(Mount::read_only).collect()
}

/// The profile lets a run connect only to sockets in its own folders.
pub(crate) fn sockets_to_hide() -> Vec<AbsPath> {
    Vec::new()
}
