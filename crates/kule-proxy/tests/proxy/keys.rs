use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use kule_proxy::{Key, Secret};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::NamedTempFile;

use crate::run::*;
use crate::servers::*;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n";

/// One TLS server behind every name, and a key for `api.test`.
struct Api {
    run: Run,
    site: Server,
    _ca: NamedTempFile,
}

impl Api {
    fn new(reply: impl Reply) -> Api {
        Api::at(Server::https(reply), &USER_CA.pem())
    }

    fn at(site: Server, trusted: &str) -> Api {
        let (upstream, ca) = (Server::upstream(site.port), pem_file(trusted));
        let env = vec![("ALL_PROXY", upstream.proxy_url("http")), ("SSL_CERT_FILE", path_of(&ca))];
        let run = Setup { env, key_host: Some("api.test"), ..Setup::default() }.start();
        Api { run, site, _ca: ca }
    }

    fn call(&self, arguments: &[&str]) -> String {
        self.run
            .curl(&[&["-H", &format!("x-api-key: {}", self.run.placeholder)], arguments].concat())
    }

    fn tls(&self) -> impl Stream {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(self.run.bundle.path()).unwrap()).unwrap();
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let client = ClientConnection::new(config.into(), "api.test".try_into().unwrap()).unwrap();
        StreamOwned::new(client, self.run.tunnel("api.test:443"))
    }
}

fn blanks() -> String {
    "*".repeat(KEY.len())
}

#[test]
fn only_credential_headers_are_filled_and_the_echo_is_blanked() {
    let api = Api::new(echo);
    let placeholder = api.run.placeholder.clone();
    let reply = api.call(&[
        &format!("-HAuthorization: Bearer {placeholder}"),
        &format!("-HX-Note: {placeholder}"),
        &format!("-d{placeholder}"),
        &format!("https://api.test/?{placeholder}"),
    ]);
    let seen = api.site.seen();
    assert_eq!(header(&seen, "x-api-key"), Some(KEY));
    assert_eq!(header(&seen, "authorization"), Some(&*format!("Bearer {KEY}")));
    assert_eq!(seen.matches(&placeholder).count(), 3);
    assert_has(&reply, &format!("Bearer {}\r\n", blanks()));
    let records = format!("{:?}", api.run.records());
    assert_has(&records, "outcome: Passed");
    assert_lacks(&(reply + &records), KEY);
}

#[test]
fn a_basic_login_is_filled_and_its_echo_is_blanked() {
    let api = Api::new(echo);
    let reply = api.run.curl(&[&format!("-ugit:{}", api.run.placeholder), "https://api.test/"]);
    assert_has(&api.site.seen(), &BASE64_STANDARD.encode(format!("git:{KEY}")));
    assert_has(&reply, &format!("Basic Z2l0On{}", "*".repeat(24)));
}

#[test]
fn nothing_is_filled_for_another_host_or_without_tls() {
    let api = Api::new(echo);
    assert_has(&api.call(&["https://other.test/"]), &api.run.placeholder);
    let plain = Api::at(Server::http(echo), &USER_CA.pem());
    assert_has(&plain.call(&["http://api.test/"]), &plain.run.placeholder);
    assert_has(&plain.call(&["--proxytunnel", "http://api.test:443/"]), &plain.run.placeholder);
    assert_lacks(&(api.site.seen() + &plain.site.seen()), KEY);
}

#[test]
fn the_target_the_tls_name_and_the_host_header_must_agree() {
    let api = Api::new(echo);
    let misnamed = api.call(&["--connect-to", "::api.test:443", "https://other.test/"]);
    assert_has(&misnamed, "access denied");
    let unopened = api.call(&["--connect-to", "::other.test:443", "https://api.test/"]);
    assert_has(&unopened, "access denied");
    for odd in ["-HHost: other.test", "-HHost: api.test:444", "-HHost:"] {
        assert_has(&api.call(&[odd, "https://api.test/"]), "(rule name-mismatch)");
    }
    let absolute = api.call(&["--request-target", "https://other.test/", "https://api.test/"]);
    assert_has(&absolute, "(rule name-mismatch)");
    assert_lacks(&api.site.seen(), "HTTP");
    let mut expected = vec!["api.test refused name-mismatch"; 5];
    expected.push("other.test refused name-mismatch");
    assert_eq!(api.run.outcomes(), expected);
}

#[test]
fn a_server_that_is_not_trusted_gets_no_request() {
    let api = Api::at(Server::https(echo), "");
    assert_has(
        &api.call(&["https://api.test/"]),
        "kule: TLS to api.test: invalid peer certificate",
    );
    assert_lacks(&api.site.seen(), "HTTP");
    assert_eq!(api.run.outcomes(), ["api.test failed listed"]);
}

#[test]
fn the_key_is_in_no_part_of_a_reply_however_it_is_split() {
    let api = Api::new(|_, stream| {
        write!(stream, "HTTP/1.1 200 {KEY}\r\nX-Echo: <{KEY}>\r\nTrailer: x-late\r\n")?;
        write!(stream, "Transfer-Encoding: chunked\r\n\r\n")?;
        format!("[{KEY}]sk-").bytes().try_for_each(|byte| write_chunk(stream, &[byte]))?;
        write!(stream, "0\r\nX-Late: {KEY}\r\n\r\n")
    });
    let reply = api.call(&["-HTE: trailers", "https://api.test/"]);
    assert_has(&reply, &format!("<{}>", blanks()));
    assert!(reply.ends_with(&format!("[{}]sk-", blanks())), "{reply}");
    assert_lacks(&reply, KEY);
}

#[test]
fn a_compressed_reply_is_searched_or_else_withheld() {
    let text = format!("{}[{KEY}]", "a".repeat(2 << 20));
    let api = Api::new(move |request, stream| {
        let coding = header(request, "x-coding").unwrap();
        let mut packed = Vec::new();
        match coding {
            "deflate" => {
                ZlibEncoder::new(&mut packed, Compression::fast()).write_all(text.as_bytes())
            }
            _ => GzEncoder::new(&mut packed, Compression::fast()).write_all(text.as_bytes()),
        }?;
        let head = format!("Content-Encoding: {coding}\r\nConnection: content-encoding");
        write!(stream, "HTTP/1.1 200 OK\r\n{head}\r\nContent-Length: {}\r\n\r\n", packed.len())?;
        stream.write_all(&packed)
    });
    let fetch =
        |coding| api.call(&["--compressed", &format!("-Hx-coding: {coding}"), "https://api.test/"]);
    for coding in ["gzip", "deflate"] {
        assert!(fetch(coding).ends_with(&format!("{}[{}]", "a".repeat(2 << 20), blanks())));
    }
    for coding in ["br", "gzip, gzip"] {
        assert_has(&fetch(coding), "cannot be searched for secrets");
    }
    assert_eq!(header(&api.site.seen(), "accept-encoding"), Some("identity"));
}

#[test]
fn an_event_arrives_while_the_server_is_still_thinking() {
    for coding in ["identity", "gzip"] {
        let api = Api::new(move |_, stream| {
            let mut event = b"data: first\n\n".to_vec();
            if coding == "gzip" {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
                encoder.write_all(&event).and(encoder.flush())?;
                event.clone_from(encoder.get_ref());
            }
            write!(stream, "{CHUNKED}Content-Encoding: {coding}\r\n\r\n")?;
            write_chunk(stream, &event)
        });
        let mut client = api.tls();
        client.write_all(b"GET / HTTP/1.1\r\nHost: api.test\r\n\r\n").unwrap();
        assert_has(&read_until(&mut client, "data: first\n\n").unwrap(), "200 OK");
    }
}

#[test]
fn a_reply_cut_short_stays_so_and_shows_no_start_of_the_key() {
    let api = Api::new(|_, stream| {
        write!(stream, "{CHUNKED}\r\n")?;
        write_chunk(stream, &KEY.as_bytes()[..KEY.len() - 1])?;
        Err(io::Error::other("close"))
    });
    let reply = api.call(&["https://api.test/"]);
    assert_has(&reply, "curl: (");
    assert_lacks(&reply, "sk-");
    assert_eq!(api.run.outcomes(), ["api.test failed listed"]);
}

#[test]
fn an_opened_connection_is_kept_alive_and_outlives_its_servers() {
    let api = Api::new(|request, stream| {
        let then = if request.contains("/close") { "close" } else { "keep-alive" };
        write!(stream, "HTTP/1.1 200 OK\r\nConnection: {then}\r\nContent-Length: 4\r\n\r\ndone")
    });
    let reply = api.call(&["https://api.test/", "https://api.test/close", "https://api.test/"]);
    assert_eq!(reply.matches("done").count(), 3);
    assert_eq!(api.site.seen().matches(KEY).count(), 3);
    assert_eq!(api.site.seen().matches("(connection)").count(), 2);
    assert_eq!(api.run.outcomes(), ["api.test passed listed"]);
}

#[test]
fn the_authority_is_limited_to_the_keys_hosts() {
    let authority = CertificateDer::from_pem_file(Api::new(echo).run.bundle.path()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(authority).unwrap();
    let limits = roots.roots[0].name_constraints.as_deref().unwrap();
    assert_has(&String::from_utf8_lossy(limits), "api.test");
}

#[test]
fn a_keys_host_may_be_an_address() {
    let (site, ca) = (Server::https(echo), pem_file(&USER_CA.pem()));
    let env = vec![("SSL_CERT_FILE", path_of(&ca))];
    let run = Setup { env, key_host: Some("127.0.0.1"), ..Setup::default() }.start();
    let url = format!("https://{}/", site.target());
    assert_has(&run.curl(&[&format!("-Hapi-key: {}", run.placeholder), &url]), &blanks());
}

#[test]
fn placeholders_are_fresh_and_unusable_keys_are_named_not_shown() {
    assert_ne!(key(KEY, "api.test").placeholder, key(KEY, "api.test").placeholder);
    let error = Key::new("API_KEY", Secret::new("hidden\n".into()), Vec::new(), false).unwrap_err();
    assert_has(&error.to_string(), "API_KEY");
    assert_lacks(&format!("{error:?} {:?}", key("hidden", "api.test")), "hidden");
}
