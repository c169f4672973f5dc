//! Reading the ACP registry, or else its last copy.

use std::sync::Arc;
use std::time::Duration;

use kule_agent::{Listed, REGISTRY_URL};
use ureq::http::Uri;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use crate::home::replace_file;
use crate::{Engine, Error, Result, escape};

pub struct Registry {
    pub agents: Vec<Listed>,
    /// It could not be reached, and this is as it was last read.
    pub is_stale: bool,
}

const VARIABLE: &str = "KULE_ACP_REGISTRY";
const MAX_SIZE: u64 = 8 << 20;

impl Engine {
    pub fn acp_registry(&mut self) -> Result<Registry> {
        let typed = std::env::var(VARIABLE).ok().filter(|url| !url.is_empty());
        let (url, is_local) = checked(typed.as_deref().unwrap_or(REGISTRY_URL))?;
        self.settle()?;
        let (saved, certificates) =
            (self.home.root.join("registry.json"), crate::run::upstream()?.certificates());
        let fetched = fetch(url, is_local, &certificates.map_err(kule_keeper::KeeperError::from)?)
            .map_err(|error| error.to_string());
        match fetched.and_then(|json| {
            Ok((Listed::all_in(&json).ok_or("its answer is not a list of agents")?, json))
        }) {
            Ok((agents, json)) => {
                replace_file(&saved, &json)?;
                Ok(Registry { agents, is_stale: false })
            }
            Err(why) => {
                let agents = std::fs::read(saved).ok().and_then(|json| Listed::all_in(&json));
                agents.map(|agents| Registry { agents, is_stale: true }).ok_or_else(|| {
                    Error::new(
                        format!("cannot read the ACP registry: {why}"),
                        format!("check your connection; {VARIABLE} names another registry"),
                    )
                })
            }
        }
    }
}

impl Registry {
    pub fn find(&self, id: &str) -> Result<&Listed> {
        let missing = || {
            Error::new(
                format!("no agent {} in the ACP registry", escape(id)),
                "check the id with `kule agents registry`",
            )
        };
        self.agents.iter().find(|listed| listed.id == id).ok_or_else(missing)
    }
}

/// Also says whether it is on this machine, where plain HTTP will do.
fn checked(url: &str) -> Result<(Uri, bool)> {
    let is_local = |url: &Uri| matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let url =
        url.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("https") || is_local(url));
    let bad =
        || Error::new(format!("{VARIABLE} is not an https:// address"), "correct it, or unset it");
    url.map(|url| (url.clone(), is_local(&url))).ok_or_else(bad)
}

fn fetch(
    url: Uri,
    is_local: bool,
    certificates: &str,
) -> std::result::Result<Vec<u8>, ureq::Error> {
    let roots = parse_pem(certificates.as_bytes()).filter_map(|item| {
        if let Ok(PemItem::Certificate(root)) = item { Some(root) } else { None }
    });
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
        .unversioned_rustls_crypto_provider(kule_keeper::crypto_provider());
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .https_only(!is_local)
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .timeout_global(Some(Duration::from_secs(15)));
    config
        .build()
        .new_agent()
        .get(url)
        .call()?
        .body_mut()
        .with_config()
        .limit(MAX_SIZE)
        .read_to_vec()
}
