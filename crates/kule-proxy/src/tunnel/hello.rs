//! Checks a client's first bytes. One address serves many sites, and the name in a TLS ClientHello
//! picks among them, so it must be the name that was judged.

use kule_policy::HostName;
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;

use crate::client::PATIENCE;
use crate::refusal::Refusal;
use crate::target::{HTTPS_PORT, Target};

const MAX_HELLO: usize = 64 << 10;
const READ_SIZE: usize = 2 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Protocol {
    Tls,
    Other,
}

pub(super) struct Opening<'a> {
    target: &'a Target,
    /// All that the client has sent, none of it passed on yet.
    pub bytes: Vec<u8>,
    pub offers_http_2: bool,
    parser: Option<Box<Acceptor>>,
    parsed: usize,
}

impl<'a> Opening<'a> {
    pub fn new(target: &'a Target, bytes: Vec<u8>) -> Self {
        Opening { target, bytes, offers_http_2: false, parser: None, parsed: 0 }
    }

    /// Reads until the protocol is plain. If cancelled, it can be called again.
    pub async fn check(
        &mut self,
        client: &mut (impl AsyncRead + Unpin),
    ) -> Result<Protocol, Refusal> {
        // Silence has no time limit: the client may be waiting for the server.
        if self.bytes.is_empty() && !self.read(client).await {
            return Ok(Protocol::Other);
        }
        let rest = async {
            loop {
                if let Some(protocol) = self.inspect()? {
                    return Ok(protocol);
                }
                if self.bytes.len() > MAX_HELLO || !self.read(client).await {
                    return Err(malformed());
                }
            }
        };
        timeout(PATIENCE, rest).await.unwrap_or_else(|_| Err(malformed()))
    }

    async fn read(&mut self, client: &mut (impl AsyncRead + Unpin)) -> bool {
        self.bytes.reserve(READ_SIZE);
        client.read_buf(&mut self.bytes).await.is_ok_and(|length| length > 0)
    }

    /// `None` until there are enough bytes to tell.
    fn inspect(&mut self) -> Result<Option<Protocol>, Refusal> {
        // Any kind of TLS record counts, since servers skip some that come before a hello. Away
        // from the HTTPS port the version must fit too: other protocols start with such a byte.
        match self.bytes[..] {
            [] | [20..=24] => return Ok(None),
            [20..=24, version, ..] if version == 3 || self.target.port == HTTPS_PORT => {}
            _ => return Ok(Some(Protocol::Other)),
        }
        let parser = self.parser.get_or_insert_default();
        while self.parsed < self.bytes.len() {
            let read = parser.read_tls(&mut &self.bytes[self.parsed..]);
            self.parsed += read.ok().filter(|&length| length > 0).ok_or_else(malformed)?;
            if let Some(accepted) = parser.accept().map_err(|_| malformed())? {
                let hello = accepted.client_hello();
                self.offers_http_2 = hello.alpn().is_some_and(|mut offered| {
                    offered.any(|protocol| protocol == crate::trust::HTTP_2)
                });
                return check_name(self.target, hello.server_name()).map(Some);
            }
        }
        Ok(None)
    }
}

fn check_name(target: &Target, name: Option<&str>) -> Result<Protocol, Refusal> {
    match name.map(str::parse::<HostName>) {
        Some(Ok(name)) if target.goes_by(&name) => Ok(Protocol::Tls),
        // TLS has no way to name an address.
        None if target.host.ip().is_some() || target.host.is_loopback() => Ok(Protocol::Tls),
        _ => Err(Refusal::name_mismatch(target, "the TLS handshake")),
    }
}

fn malformed() -> Refusal {
    Refusal::bad_request("the TLS ClientHello is malformed, unfinished or too long")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{Config, RngSeed};
    use rustls::{ClientConfig, ClientConnection, RootCertStore};

    use super::*;

    const RECORD_HEAD: usize = 5;

    fn hello(name: &str) -> Vec<u8> {
        let config = ClientConfig::builder_with_provider(crate::trust::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(RootCertStore::empty())
            .with_no_client_auth();
        let name = name.to_owned().try_into().unwrap();
        let mut bytes = Vec::new();
        ClientConnection::new(Arc::new(config), name).unwrap().write_tls(&mut bytes).unwrap();
        bytes
    }

    fn in_records_of(size: usize, hello: &[u8]) -> Vec<u8> {
        let record = |part: &[u8]| [&hello[..3], &(part.len() as u16).to_be_bytes(), part].concat();
        hello[RECORD_HEAD..].chunks(size).flat_map(record).collect()
    }

    /// `None` if refused or still undecided.
    fn inspect(target: &str, bytes: &[u8], read_size: usize) -> Option<Protocol> {
        let target = Target::parse(target, Some(HTTPS_PORT)).unwrap();
        let mut opening = Opening::new(&target, Vec::new());
        let mut verdicts = bytes.chunks(read_size).filter_map(|chunk| {
            opening.bytes.extend(chunk);
            opening.inspect().transpose()
        });
        verdicts.next()?.ok()
    }

    #[test]
    fn only_an_address_may_go_unnamed() {
        assert_eq!(inspect("192.0.2.1", &hello("192.0.2.1"), 999), Some(Protocol::Tls));
        assert_eq!(inspect("a.test", &hello("192.0.2.1"), 999), None);
        assert_eq!(inspect("192.0.2.1", &hello("a.test"), 999), None);
    }

    #[test]
    fn the_machine_itself_goes_by_each_of_its_names() {
        assert_eq!(inspect("localhost", &hello("127.0.0.1"), 999), Some(Protocol::Tls));
        assert_eq!(inspect("127.0.0.1", &hello("localhost"), 999), Some(Protocol::Tls));
        assert_eq!(inspect("localhost", &hello("a.test"), 999), None);
    }

    #[test]
    fn a_record_before_the_hello_does_not_hide_it() {
        let warning = [21, 3, 1, 0, 2, 1, 90];
        assert_eq!(inspect("a.test", &[&warning, &hello("b.test")[..]].concat(), 999), None);
        assert_eq!(inspect("a.test:27017", &[21, 1, 0, 0], 999), Some(Protocol::Other));
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn the_name_is_found_however_it_is_split(record in 1..400usize, read in 1..400usize) {
            let bytes = in_records_of(record, &hello("A.test"));
            prop_assert_eq!(inspect("a.test", &bytes, read), Some(Protocol::Tls));
            prop_assert_eq!(inspect("b.test", &bytes, read), None);
        }

        #[test]
        fn damage_never_lets_another_name_through(damage: [(Index, u8); 2], read in 1..400usize) {
            let mut bytes = hello("elsewhere.test");
            for (index, byte) in damage {
                *index.get_mut(&mut bytes[1..]) = byte;
            }
            prop_assert_eq!(inspect("a.test", &bytes, read), None);
        }
    }
}
