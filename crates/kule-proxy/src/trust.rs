//! The certificates that the user trusts: checked by the proxy, and handed on to the sandbox.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{env, fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kule_policy::HostName;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::ProxyError;
use crate::refusal::Refusal;

pub(crate) const HTTP_1_1: &[u8] = b"http/1.1";
pub(crate) const HTTP_2: &[u8] = b"h2";
const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt", // Debian, Arch, Alpine
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora
    "/etc/pki/tls/certs/ca-bundle.crt",   // older Red Hat
    "/etc/ssl/ca-bundle.pem",             // openSUSE
    "/etc/ssl/cert.pem",                  // macOS
];
const EXTRA_FILE_VARIABLES: [&str; 5] = [
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NIX_SSL_CERT_FILE",
];

/// The user's CA variables, as absolute paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RootPaths {
    files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    replace_system: bool,
}

/// The certificates that a sandbox should trust, in PEM.
pub struct Trusted {
    pub all: String,
    /// Those that the system's bundle does not have.
    pub added: String,
}

pub(crate) struct Trust {
    paths: RootPaths,
    connector: OnceLock<Result<TlsConnector, String>>,
}

impl RootPaths {
    pub fn from_env(get: &impl Fn(&str) -> Option<String>) -> RootPaths {
        let absolute = |path: PathBuf| std::path::absolute(path).ok();
        let (file, folders) = (get("SSL_CERT_FILE"), get("SSL_CERT_DIR"));
        RootPaths {
            // OpenSSL and Go keep their default for whichever of the two is not set.
            replace_system: file.is_some() && folders.is_some(),
            files: (file.into_iter().chain(EXTRA_FILE_VARIABLES.into_iter().filter_map(get)))
                .filter_map(|path| absolute(path.into()))
                .collect(),
            folders: folders.iter().flat_map(env::split_paths).filter_map(absolute).collect(),
        }
    }

    /// All that the user trusts, in PEM.
    pub fn certificates(&self) -> Result<String, ProxyError> {
        read_certificates(&self.files(system_bundle())?)
    }

    fn files(&self, system: Option<&Path>) -> Result<BTreeSet<PathBuf>, ProxyError> {
        let mut files = BTreeSet::from_iter(self.files.iter().cloned());
        files.extend(system.filter(|_| !self.replace_system).map(Path::to_owned));
        for folder in &self.folders {
            match system {
                // The bundle holds what the hundreds of files beside it do, and is one read.
                Some(bundle) if bundle.parent() == Some(folder) => files.extend([bundle.into()]),
                _ if folder.is_dir() => files.extend(list(folder).map_err(unreadable(folder))?),
                _ => {}
            }
        }
        // A variable that names nothing is common, and other tools carry on too.
        files.retain(|file| file.is_file());
        Ok(files)
    }
}

impl Trusted {
    /// All of them, as Java's `cacerts`.
    pub fn for_java(&self) -> Vec<u8> {
        let decoded =
            |body: &str| STANDARD.decode(Vec::from_iter(body.lines().map(str::trim)).concat()).ok();
        crate::keys::java::key_store(&Vec::from_iter(
            bodies(self.all.as_bytes()).filter_map(decoded),
        ))
    }
}

impl Trust {
    pub fn new(paths: RootPaths) -> Trust {
        Trust { paths, connector: OnceLock::new() }
    }

    pub fn for_sandbox(&self, own_authority: Option<&str>) -> Result<Option<Trusted>, ProxyError> {
        let system = system_bundle();
        let files = self.paths.files(system)?;
        if own_authority.is_none() && files.iter().eq(system) {
            return Ok(None);
        }
        let with_own =
            |files| Ok(own_authority.unwrap_or_default().to_owned() + &read_certificates(files)?);
        let added = files.iter().filter(|file| Some(file.as_path()) != system).cloned().collect();
        Ok(Some(Trusted { all: with_own(&files)?, added: with_own(&added)? }))
    }

    /// Starts TLS to a server, which must prove that it is `host`.
    pub async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        host: &HostName,
        stream: S,
        offer_http_2: bool,
    ) -> Result<TlsStream<S>, Refusal> {
        let failed =
            |cause: &dyn std::error::Error| Refusal::failed(&format!("TLS to {host}"), cause);
        let connector = self.connector.get_or_init(|| self.connector().map_err(|e| e.to_string()));
        let connector = connector.as_ref().map_err(Refusal::bad_gateway)?;
        let name = ServerName::try_from(host.to_string()).map_err(|error| failed(&error))?;
        let versions = offer_http_2
            .then_some(HTTP_2)
            .into_iter()
            .chain([HTTP_1_1])
            .map(<[u8]>::to_vec)
            .collect();
        connector.with_alpn(versions).connect(name, stream).await.map_err(|error| failed(&error))
    }

    fn connector(&self) -> Result<TlsConnector, ProxyError> {
        let pem = self.paths.certificates()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(ProxyError::crypto)?
            .with_root_certificates(roots)
            .with_no_client_auth();

        Ok(Arc::new(config).into())
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn system_bundle() -> Option<&'static Path> {
    SYSTEM_BUNDLES.into_iter().map(Path::new).find(|bundle| bundle.is_file())
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

/// Each certificate once, and nothing else: a PEM file can hold a private key as well.
fn read_certificates(files: &BTreeSet<PathBuf>) -> Result<String, ProxyError> {
    let contents = files.iter().map(|file| fs::read(file).map_err(unreadable(file)));
    let contents = contents.collect::<Result<Vec<_>, _>>()?;
    let mut seen = HashSet::new();
    let bodies = contents.iter().flat_map(|pem| bodies(pem)).filter(|body| seen.insert(*body));
    Ok(Vec::from_iter(bodies.flat_map(|body| [BEGIN, body, END, "\n"])).concat())
}

/// The base 64 of each certificate. Every run waits for this, so it goes at the speed of memory.
fn bodies(pem: &[u8]) -> impl Iterator<Item = &str> {
    memchr::memmem::find_iter(pem, BEGIN).filter_map(|start| {
        let rest = &pem[start + BEGIN.len()..];
        let (body, after) = rest.split_at(memchr::memchr(b'-', rest)?);
        after.starts_with(END.as_bytes()).then(|| str::from_utf8(body).ok())?
    })
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> ProxyError {
    move |cause| ProxyError::Roots { path: path.to_owned(), cause }
}
