//! A layout, in Seatbelt's language.
//!
//! Of two rules for one operation the later counts. A rule for a narrower operation, such as
//! `file-write-unlink`, counts before any for `file-write*`.

use std::collections::BTreeSet;
use std::path::Path;

use super::layout::{Access, Layout};

const BASE: &str = include_str!("base.sb");
/// Its files are of no use without the service that holds their keys.
const KEYCHAIN: &str = "Library/Keychains";

/// `mark` tells this run's processes from others, and its refusals in the system log.
pub(crate) fn profile(layout: &Layout, mark: &str, terminal: Option<&Path>) -> String {
    let (mark, mut lines) = (quoted(mark), Vec::new());
    let marked = format!("(with message {mark})");
    lines.push(format!(
        "(version 1)\n(deny default {marked})\n(allow mach-lookup (global-name {mark}))\n\n{BASE}"
    ));
    lines.extend(
        terminal.map(|own| format!("(allow file-read* file-write* file-ioctl {})", literal(own))),
    );

    for (path, &access) in &layout.rules {
        let tree = format!("(subpath {})", quoted(&path.to_string_lossy()));
        let is_in_writable =
            path.parent().is_some_and(|above| layout.access(above) == Access::Write);
        match access {
            Access::Hidden => lines.push(format!("(deny file-read* file-write* {tree} {marked})")),
            Access::Read if is_in_writable => {
                lines.push(format!("(deny file-write* {tree} {marked})"))
            }
            Access::Read => lines.push(format!("(allow file-read* {tree})")),
            Access::Write => lines.extend([
                format!("(allow file-read* file-write* {tree})"),
                // Kule opens this folder by its path, so it must not become a link.
                format!("(deny file-write-unlink {})", literal(path)),
                format!("(allow network-bind network-inbound (local unix-socket {tree}))"),
                format!("(allow network-outbound (remote unix-socket {tree}))"),
            ]),
        }
        if access == Access::Read && path.ends_with(KEYCHAIN) {
            lines.push(r#"(allow mach-lookup (global-name "com.apple.SecurityServer"))"#.into());
        }
    }

    // Resolving a path looks at each folder on the way, and Claude Code lists those above its own.
    let shown = layout.rules.iter().filter(|(_, access)| **access != Access::Hidden);
    let on_the_way =
        shown.filter_map(|(path, _)| path.parent()).chain(layout.links.iter().map(|link| &**link));
    let above_copies = layout.copies.iter().filter_map(|copy| copy.parent());
    lines.extend(allow_on_the_way("file-read-metadata", on_the_way));
    lines.extend(allow_on_the_way("file-read-data", above_copies));

    let port = |port: &u16| format!("\"localhost:{port}\"");
    lines.extend(
        layout
            .ports
            .connect
            .iter()
            .map(|open| format!("(allow network-outbound (remote tcp {}))", port(open))),
    );
    lines.extend(
        layout
            .ports
            .listen
            .iter()
            .map(|open| format!("(allow network-bind network-inbound (local tcp {}))", port(open))),
    );
    lines.join("\n")
}

/// `None` for no paths, since a rule without a filter would allow it everywhere.
fn allow_on_the_way<'a>(operation: &str, paths: impl Iterator<Item = &'a Path>) -> Option<String> {
    let paths: BTreeSet<&Path> = paths.flat_map(Path::ancestors).collect();
    let filters = Vec::from_iter(paths.into_iter().map(literal));
    (!filters.is_empty()).then(|| format!("(allow {operation}\n  {})", filters.join("\n  ")))
}

fn literal(path: &Path) -> String {
    format!("(literal {})", quoted(&path.to_string_lossy()))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}
