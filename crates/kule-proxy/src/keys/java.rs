//! Certificates as a JKS key store, the only form in which Java takes its roots.

use sha1::{Digest, Sha1};

const MAGIC: u32 = 0xfeed_feed;
const VERSION: u32 = 2;
const TRUSTED_CERTIFICATE: u32 = 2;
/// The password that every Java's own store has.
const PASSWORD: &str = "changeit";
/// The format mixes these words into its checksum.
const WHITENER: &[u8] = b"Mighty Aphrodite";

pub(crate) fn key_store(certificates: &[Vec<u8>]) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [MAGIC, VERSION, certificates.len() as u32].map(u32::to_be_bytes).concat();
    for (number, certificate) in certificates.iter().enumerate() {
        let (alias, created, length) =
            (text(&number.to_string()), [0; 8], (certificate.len() as u32).to_be_bytes());
        store.extend(
            [
                &TRUSTED_CERTIFICATE.to_be_bytes(),
                &alias[..],
                &created,
                &text("X.509"),
                &length,
                certificate,
            ]
            .concat(),
        );
    }
    let password: Vec<u8> = PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    store.extend(
        Sha1::new().chain_update(password).chain_update(WHITENER).chain_update(&store).finalize(),
    );
    store
}
