//! Keys that the sandbox can use but never see.

mod authority;
mod blank;
mod fill;
pub(crate) mod java;
mod secret;

use std::sync::Arc;

use hyper::HeaderMap;
use kule_policy::HostName;
use serde::{Deserialize, Serialize};

pub(crate) use self::authority::Authority;
pub(crate) use self::blank::{Blanker, Needles};
pub use self::secret::Secret;
use crate::ProxyError;
use crate::refusal::Refusal;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key {
    /// What the sandbox sees in its place. It is random, and means nothing after the run.
    pub placeholder: String,
    /// The only hosts that are sent the value.
    pub hosts: Vec<HostName>,
    /// It goes only with downloads and git fetches.
    pub fetch_only: bool,
    /// Why the value is of no use, if so. A request with the placeholder is then refused with this.
    pub obstacle: Option<String>,
    value: Secret,
}

pub(crate) struct Keyring {
    keys: Vec<Key>,
    authority: Option<Authority>,
    needles: Arc<Needles>,
}

impl Key {
    /// A shorter value is not blanked, since replies hold it by chance.
    pub const MIN_BLANKED: usize = 6;

    /// How every placeholder ends. Claude Code knows a key by its last 20 characters, and asks about each new one.
    pub const END: &str = "-filled-by-the-proxy";

    /// `name` says where the value came from, for an error.
    pub fn new(
        name: &str,
        value: Secret,
        hosts: Vec<HostName>,
        fetch_only: bool,
    ) -> Result<Key, ProxyError> {
        if value.expose().is_empty() || value.expose().contains(char::is_control) {
            return Err(ProxyError::Key { name: name.into() });
        }
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(ProxyError::crypto)?;
        Ok(Key {
            placeholder: format!(
                "kule-placeholder-{:032x}{}",
                u128::from_le_bytes(random),
                Self::END
            ),
            hosts,
            fetch_only,
            obstacle: None,
            value,
        })
    }
}

impl Keyring {
    /// TLS is opened to the keys' hosts, and to `more`.
    pub fn new(keys: Vec<Key>, more: Vec<HostName>) -> Result<Keyring, ProxyError> {
        Ok(Keyring {
            authority: Authority::for_hosts(
                keys.iter().flat_map(|key| &key.hosts).cloned().chain(more).collect(),
            )?,
            needles: Arc::new(Needles::of(
                keys.iter()
                    .map(|key| key.value.expose())
                    .filter(|value| value.len() >= Key::MIN_BLANKED),
            )),
            keys,
        })
    }

    pub fn authority_pem(&self) -> Option<&str> {
        self.authority.as_ref().map(|authority| authority.pem.as_str())
    }

    pub fn authority_for(&self, host: &HostName) -> Option<&Authority> {
        self.authority.as_ref().filter(|authority| authority.hosts.contains(host))
    }

    /// What to blank in replies, if `host` is a key's.
    pub fn needles_for(&self, host: &HostName) -> Option<Arc<Needles>> {
        self.keys.iter().any(|key| key.hosts.contains(host)).then(|| self.needles.clone())
    }

    /// The caller has checked that these headers go to `host`, over TLS. After a refusal they must go nowhere.
    pub fn fill(
        &self,
        host: &HostName,
        headers: &mut HeaderMap,
        is_download: bool,
    ) -> Result<(), Refusal> {
        for key in self.keys.iter().filter(|key| key.hosts.contains(host)) {
            if !fill::credentials(headers, &key.placeholder, &key.value) {
                continue;
            } else if let Some(obstacle) = &key.obstacle {
                return Err(Refusal::unusable_secret(host, obstacle));
            } else if key.fetch_only && !is_download {
                return Err(Refusal::fetch_only(host));
            }
        }
        Ok(())
    }
}
