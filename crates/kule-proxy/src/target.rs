use std::fmt;

use hyper::Request;
use hyper::header::HOST;
use kule_policy::HostName;

use crate::refusal::Refusal;

pub(crate) const HTTP_PORT: u16 = 80;
pub(crate) const HTTPS_PORT: u16 = 443;

/// Where a client wants to go.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Target {
    pub host: HostName,
    pub port: u16,
}

impl Target {
    /// Reads `host` or `host:port`, and nothing more: no user name, no empty or zero port.
    pub fn parse(authority: &str, default_port: Option<u16>) -> Option<Target> {
        let (host, port) = split_port(authority);
        let port = match port {
            Some(digits) if digits.starts_with('+') => return None,
            Some(digits) => digits.parse().ok().filter(|&port| port != 0)?,
            None => default_port?,
        };
        Some(Target { host: host.parse().ok()?, port })
    }

    /// A server picks the site by the request's own words, so they must be what was judged.
    pub fn check_named_by<B>(
        &self,
        request: &Request<B>,
        default_port: u16,
    ) -> Result<(), Refusal> {
        let in_uri = request.uri().authority().map(|authority| authority.as_str());
        let in_headers = request.headers().get_all(HOST).iter();
        let mut names =
            in_headers.map(|host| host.to_str().unwrap_or_default()).chain(in_uri).peekable();
        let agrees = |name| {
            Target::parse(name, Some(default_port))
                .is_some_and(|named| named.port == self.port && self.goes_by(&named.host))
        };
        if names.peek().is_some() && names.all(agrees) {
            Ok(())
        } else {
            Err(Refusal::name_mismatch(self, "the Host header"))
        }
    }

    /// The machine itself has several names, and a rule for one stands for all.
    pub fn goes_by(&self, name: &HostName) -> bool {
        self.host == *name || (self.host.is_loopback() && name.is_loopback())
    }

    /// As a `Host` header gives it.
    pub fn authority(&self, default_port: u16) -> String {
        let full = self.to_string();
        if self.port == default_port { split_port(&full).0.to_owned() } else { full }
    }
}

/// An IPv6 address has a port only after its closing bracket.
pub(crate) fn split_port(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (authority, None),
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host.with_port(self.port))
    }
}
