//! How npm, Yarn and pnpm write a package's version or place.

use percent_encoding::percent_decode_str;

use crate::inventory::Mention;
use crate::source::{Kind, Url};

/// What `name` installs when it is asked for as `spec`. For an alias, the mention has the real name.
pub fn mention(name: &str, spec: &str) -> Mention {
    let (name, spec) = match spec.strip_prefix("npm:").map(split) {
        // Yarn also writes a plain range after `npm:`.
        Some((range, "")) if !range.starts_with(|c: char| c.is_alphabetic() || c == '@') => {
            (name, range)
        }
        Some(alias) => alias,
        None => (name, spec),
    };
    let mut mention = Mention::new(name, "");
    match place(spec) {
        Some(source) => mention.sources.push(source),
        None => mention.version = spec.to_owned(),
    }
    mention
}

/// Splits `name@spec`. A scoped name starts with an `@` of its own.
pub fn split(descriptor: &str) -> (&str, &str) {
    match descriptor.match_indices('@').find(|(at, _)| *at > 0) {
        Some((at, _)) => (&descriptor[..at], &descriptor[at + 1..]),
        None => (descriptor, ""),
    }
}

/// Where a spec points, unless it is a version, range or tag.
pub fn place(spec: &str) -> Option<(Kind, String)> {
    let (protocol, rest) = spec.split_once(':').unwrap_or(("", spec));
    let is_archive =
        [".tgz", ".tar", ".tar.gz"].iter().any(|end| spec.to_ascii_lowercase().ends_with(end));
    let (kind, place) = match protocol {
        "file" | "link" | "portal" => (Kind::Path, rest),
        "workspace" if rest.contains(['/', '@']) => (Kind::Path, rest),
        "workspace" | "catalog" => return None,
        "patch" => (Kind::Patch, rest.split_once('#').map_or(rest, |(_, file)| file)),
        "github" | "gitlab" | "bitbucket" | "gist" | "git" | "ssh" => (Kind::Git, spec),
        _ if spec.starts_with("git+") || spec.starts_with("git@") => {
            (Kind::Git, spec.trim_start_matches("git+"))
        }
        "" if is_archive || spec.starts_with(['.', '/']) || spec.starts_with("~/") => {
            (Kind::Path, spec)
        }
        "" if spec.contains('/') => (Kind::Git, spec),
        "" => return None,
        _ => (Kind::Url, spec),
    };
    Some((kind, place.to_owned()))
}

/// Notes a lockfile's download address. Only a registry's address for this very name and version counts as just
/// a host: anything else could fetch another package from a host that looks familiar.
pub fn add_download(mention: &mut Mention, address: &str) {
    match Url::split(address)
        .filter(|url| is_registry_download(url, &mention.name, &mention.version))
    {
        Some(url) => mention.hosts.push(url.origin()),
        None if address.is_empty() => {}
        None => {
            mention.sources.push(place(address).unwrap_or_else(|| (Kind::Url, address.to_owned())))
        }
    }
}

fn is_registry_download(url: &Url<'_>, name: &str, version: &str) -> bool {
    let path = url.rest.split(['?', '#']).next().unwrap_or_default();
    let path = percent_decode_str(path).decode_utf8_lossy();
    let unscoped = name.rsplit('/').next().unwrap_or(name);
    // Some private registries repeat the scope in the file's name.
    let above = [unscoped, name]
        .iter()
        .find_map(|file| path.strip_suffix(&format!("/{name}/-/{file}-{version}.tgz")));
    matches!(url.scheme, "http" | "https") && above.is_some_and(|above| !above.contains('@'))
}
