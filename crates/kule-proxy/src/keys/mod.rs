//! Keys that the sandbox can use but never see.

mod authority;
mod blank;
mod fill;
mod secret;

use std::sync::Arc;

use hyper::HeaderMap;
use kule_policy::HostName;
use serde::{Deserialize, Serialize};
use tokio_rustls::TlsAcceptor;

use self::authority::Authority;
pub(crate) use self::blank::{Blanker, Needles};
pub use self::secret::Secret;
use crate::ProxyError;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key {
    /// The environment variable that holds its placeholder.
    pub variable: String,
    pub value: Secret,
    /// The only hosts that are sent the value.
    pub hosts: Vec<HostName>,
}

pub(crate) struct Keyring {
    keys: Vec<(Key, String)>,
    authority: Option<Authority>,
    pub needles: Arc<Needles>,
}

impl Keyring {
    pub fn new(mut keys: Vec<Key>) -> Result<Keyring, ProxyError> {
        keys.retain(|key| !key.value.expose().is_empty());
        if let Some(key) = keys.iter().find(|key| key.value.expose().contains(char::is_control)) {
            return Err(ProxyError::Key { variable: key.variable.clone() });
        }
        let hosts = keys.iter().flat_map(|key| &key.hosts).cloned().collect();
        Ok(Keyring {
            authority: Authority::for_hosts(hosts)?,
            needles: Arc::new(Needles::of(keys.iter().map(|key| key.value.expose()))),
            keys: keys
                .into_iter()
                .map(|key| Ok((key, placeholder()?)))
                .collect::<Result<_, _>>()?,
        })
    }

    pub fn placeholders(&self) -> Vec<(String, String)> {
        self.keys
            .iter()
            .map(|(key, placeholder)| (key.variable.clone(), placeholder.clone()))
            .collect()
    }

    pub fn authority_pem(&self) -> Option<&str> {
        self.authority.as_ref().map(|authority| authority.pem.as_str())
    }

    /// What opens TLS to `host`, if it is a key's.
    pub fn acceptor_for(&self, host: &HostName) -> Option<&TlsAcceptor> {
        let authority = self.authority.as_ref()?;
        authority.hosts.contains(host).then_some(&authority.acceptor)
    }

    /// The caller has checked that these headers go to `host`, over TLS.
    pub fn fill(&self, host: &HostName, headers: &mut HeaderMap) {
        for (key, placeholder) in self.keys.iter().filter(|(key, _)| key.hosts.contains(host)) {
            fill::credentials(headers, placeholder, &key.value);
        }
    }
}

fn placeholder() -> Result<String, ProxyError> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(ProxyError::crypto)?;
    Ok(format!("kule-placeholder-{:032x}", u128::from_le_bytes(random)))
}
