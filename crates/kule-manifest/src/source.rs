//! Where code comes from, other than a registry under the package's own name.

use std::fmt;

/// In order of how much a reviewer needs to see it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Index,
    Url,
    Git,
    Alias,
    Override,
    Patch,
    Registry,
    Path,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub kind: Kind,
    /// The package, or the setting that names an index.
    pub subject: String,
    pub place: String,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let link = match self.kind {
            Kind::Index => "points to",
            Kind::Url => "from",
            Kind::Git => "from git",
            Kind::Alias => "as an alias of",
            Kind::Override => "overridden with",
            Kind::Patch => "patched with",
            Kind::Registry => "from the registry",
            Kind::Path => "from the path",
        };
        write!(f, "{} {link}", self.subject)?;
        self.place.split_whitespace().try_for_each(|word| match Url::split(word) {
            Some(Url { scheme, host, rest }) => write!(f, " {scheme}://{host}{rest}"),
            None => write!(f, " {word}"),
        })
    }
}

/// A URL without its user part, which can hold a password or pose as the host.
pub struct Url<'a> {
    pub scheme: &'a str,
    pub host: &'a str,
    pub rest: &'a str,
}

impl<'a> Url<'a> {
    pub fn split(text: &'a str) -> Option<Self> {
        let (scheme, after) = text.split_once("://")?;
        if !scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c)) {
            return None;
        }
        let (authority, rest) =
            after.split_at(after.find(['/', '\\', '?', '#']).unwrap_or(after.len()));
        Some(Self { scheme, host: authority.rsplit('@').next()?, rest })
    }

    /// Keeps any scheme but HTTPS, so that a step down to HTTP counts as a new host.
    pub fn origin(&self) -> String {
        let origin = format!("{}://{}", self.scheme, self.host).to_ascii_lowercase();
        origin.strip_prefix("https://").unwrap_or(&origin).to_owned()
    }
}

/// A registry's whole address, since one host can serve the registries of many owners.
pub fn registry_address(url: &str) -> String {
    Url::split(url).map_or(url.to_owned(), |url| url.origin() + url.rest.trim_end_matches('/'))
}
