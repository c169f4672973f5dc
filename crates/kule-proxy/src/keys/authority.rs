//! The run's own certificate authority.

use std::collections::BTreeSet;
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hyper::Version;
use kule_policy::HostName;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CidrSubnet, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

use crate::ProxyError;
use crate::trust::{HTTP_1_1, HTTP_2, provider};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// It signs one certificate, for all of `hosts`, and its key is dropped at once.
pub(crate) struct Authority {
    pub hosts: BTreeSet<HostName>,
    pub pem: String,
    config: ServerConfig,
}

impl Authority {
    pub fn for_hosts(hosts: BTreeSet<HostName>) -> Result<Option<Authority>, ProxyError> {
        (!hosts.is_empty()).then(|| Self::new(hosts).map_err(ProxyError::crypto)).transpose()
    }

    fn new(hosts: BTreeSet<HostName>) -> Result<Authority, Box<dyn Error>> {
        let mut root = params("Kule run authority", Vec::new())?;
        root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        root.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        root.name_constraints = Some(limit_to(&hosts));
        let root = CertifiedIssuer::self_signed(root, new_key()?)?;

        let mut leaf = params("Kule proxy", hosts.iter().map(HostName::to_string).collect())?;
        leaf.is_ca = IsCa::ExplicitNoCa;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 refuses a certificate without it.
        leaf.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let chain = vec![leaf.signed_by(&key, &root)?.into()];

        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        Ok(Authority { hosts, pem: root.pem(), config })
    }

    pub fn acceptor(&self, version: Version) -> TlsAcceptor {
        let mut config = self.config.clone();
        config.alpn_protocols =
            vec![if version == Version::HTTP_2 { HTTP_2 } else { HTTP_1_1 }.to_vec()];
        Arc::new(config).into()
    }
}

/// The library's usual curve, P-384, is far slower to make and to sign with.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn params(subject: &str, names: Vec<String>) -> Result<CertificateParams, Box<dyn Error>> {
    let now = rcgen::date_time_ymd(1970, 1, 1) + SystemTime::UNIX_EPOCH.elapsed()?;
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    // Apple's verifier refuses a certificate that lasts for years.
    (params.not_before, params.not_after) = (now - DAY, now + 365 * DAY);
    Ok(params)
}

fn limit_to(hosts: &BTreeSet<HostName>) -> NameConstraints {
    let address = |ip| GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(ip, 128));
    let subtree =
        |host: &HostName| host.ip().map_or(GeneralSubtree::DnsName(host.to_string()), address);
    // A kind of name that is not listed is not limited, so list a useless one of each.
    let useless = [GeneralSubtree::DnsName("invalid".into()), address([0, 0, 0, 0].into())];
    let permitted_subtrees = hosts.iter().map(subtree).chain(useless).collect();
    NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() }
}
