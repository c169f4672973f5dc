use serde::{Deserialize, Serialize};

use super::Hop;
use super::no_proxy::NoProxy;
use crate::ProxyError;
use crate::target::Target;
use crate::trust::RootPaths;

/// The user's own proxy and CA settings. The default is none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Upstream {
    tunnels: Option<Hop>,
    plain: Option<Hop>,
    bypass: NoProxy,
    pub(super) roots: RootPaths,
}

impl Upstream {
    /// Reads no file. Relative paths are taken from the current folder.
    pub fn from_env(get: impl Fn(&str) -> Option<String>) -> Result<Upstream, ProxyError> {
        let get = |name: &str| get(name).filter(|value| !value.trim().is_empty());
        // Lower case wins, as it does for curl.
        let either_case = |name: &str| {
            [name.to_lowercase(), name.to_owned()]
                .into_iter()
                .find_map(|variable| Some((get(&variable)?, variable)))
        };
        let hop = |name: &str| {
            let setting = either_case(name).or_else(|| either_case("ALL_PROXY"));
            let parse = |(url, variable): (String, String)| {
                Hop::parse(url.trim()).map_err(|problem| ProxyError::Upstream { variable, problem })
            };
            setting.map(parse).transpose()
        };
        Ok(Upstream {
            tunnels: hop("HTTPS_PROXY")?,
            plain: hop("HTTP_PROXY")?,
            bypass: NoProxy::parse(&either_case("NO_PROXY").unwrap_or_default().0),
            roots: RootPaths::from_env(&get),
        })
    }

    /// The certificates that the user trusts, in PEM.
    pub fn certificates(&self) -> Result<String, ProxyError> {
        self.roots.certificates()
    }

    pub(super) fn for_tunnel(&self, target: &Target) -> Option<&Hop> {
        self.tunnels.as_ref().filter(|_| !self.bypass.covers(target))
    }

    pub(super) fn for_plain(&self, target: &Target) -> Option<&Hop> {
        self.plain.as_ref().filter(|_| !self.bypass.covers(target))
    }
}
