use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use kule_proxy::Proxy;

use crate::run::*;
use crate::servers::*;

fn run_with(env: &[(&'static str, String)]) -> Run {
    Setup { env: env.to_vec(), ..Setup::default() }.start()
}

fn bundle(env: &[(&str, String)]) -> Option<String> {
    let proxy = Proxy::new(Vec::new(), upstream_from(env).unwrap(), Arc::new(TestJudge::default()));
    proxy.unwrap().trusted().unwrap().map(|trusted| trusted.all)
}

#[test]
fn tls_passes_through_a_proxy_with_a_password_and_its_own_ca() {
    let (site, ca) = (Server::https(echo), pem_file(&USER_CA.pem()));
    let upstream = Server::upstream(site.port);
    let run =
        run_with(&[("https_proxy", upstream.proxy_url("http")), ("SSL_CERT_FILE", path_of(&ca))]);
    let reply = run.curl(&["https://api.test/path"]);
    assert_has(&reply, "GET /path HTTP/1.1");
    assert_has(&upstream.seen(), "CONNECT api.test:443 ");
    assert_lacks(&format!("{reply}{}{:?}", site.seen(), run.records()), TOKEN);
}

#[test]
fn a_proxys_error_page_does_not_show_its_password() {
    let upstream = Server::upstream(Server::http(echo).port);
    let run = run_with(&[("HTTP_PROXY", upstream.proxy_url("http"))]);
    let reply = run.curl(&["http://api.test/a?b"]);
    assert_has(&reply, "GET http://api.test/a?b HTTP/1.1");
    assert_has(&reply, "Basic ************\r\n");
    assert_has(&run.curl(&["-XTRACE", "http://api.test/"]), "HTTP/1.1 400");
    assert_lacks(&upstream.seen(), "TRACE");
}

#[test]
fn a_wrong_password_is_explained() {
    let upstream = Server::upstream(Server::http(echo).port);
    let run = run_with(&[("ALL_PROXY", format!("me:wrong@{}", upstream.target()))]);
    assert_has(&run.curl(&["http://api.test/"]), "answered 407; check its user name and password");
    assert_has(&read_all(run.connect("api.test:443").1), "answered 407");
    assert_eq!(run.outcomes(), ["api.test failed listed"; 2]);
}

#[test]
fn no_proxy_goes_around_it() {
    let server = Server::http(echo);
    let upstream = Server::upstream(server.port);
    let run =
        run_with(&[("ALL_PROXY", upstream.proxy_url("http")), ("no_proxy", "localhost".into())]);
    let url = format!("http://localhost:{}/", server.port);
    assert_has(&run.curl(&[&url]), "GET / HTTP/1.1");
    assert_has(&run.curl(&["--proxytunnel", &url]), "GET / HTTP/1.1");
    assert_eq!(upstream.seen(), "");
}

#[test]
fn an_https_proxy_is_verified_and_a_greeting_behind_its_reply_is_kept() {
    let upstream = Server::raw(|stream, log| {
        let mut stream = with_tls(stream);
        log.add(&read_head(&mut stream)?);
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\nhello\n")?;
        let line = read_until(&mut stream, "\n")?;
        stream.write_all(line.as_bytes())
    });
    let (proxy, ca) = (("HTTPS_PROXY", upstream.proxy_url("https")), pem_file(&USER_CA.pem()));
    let untrusting = run_with(std::slice::from_ref(&proxy));
    assert_has(&read_all(untrusting.connect("api.test:22").1), "UnknownIssuer");
    assert_lacks(&upstream.seen(), TOKEN);

    let run = run_with(&[proxy, ("NODE_EXTRA_CA_CERTS", path_of(&ca))]);
    let mut stream = run.tunnel("api.test:22");
    stream.write_all(b"again\n").unwrap();
    assert_eq!(read_all(stream), "hello\nagain\n");
}

#[test]
fn a_socks_proxy_is_given_the_name() {
    let port = Server::http(echo).port;
    let socks = Server::raw(move |mut client, log| {
        // The methods, the login and the request, by their lengths here.
        let replies: [&[u8]; 3] = [&[5, 2], &[1, 0], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]];
        for (length, reply) in [4, 9, 15].into_iter().zip(replies) {
            log.add(&read_all((&client).take(length)));
            client.write_all(reply)?;
        }
        join(client, TcpStream::connect(("127.0.0.1", port))?)
    });
    let run = run_with(&[("all_proxy", socks.proxy_url("socks5"))]);
    assert_has(&run.curl(&["http://api.test/path"]), "GET /path HTTP/1.1");
    assert_has(&socks.seen(), "\x02me\x04p@ss\x05\x01\x00\x03\x08api.test\x00\x50");
}

#[test]
fn settings_are_reported_without_their_password() {
    for url in ["ftp://me:hidden@proxy.test", "http://me:hidden@proxy.test:port", "me:hidden"] {
        let error = upstream_from(&[("HTTPS_PROXY", url.into())]).unwrap_err();
        assert_has(&error.to_string(), "HTTPS_PROXY is not a proxy that Kule can use");
        assert_lacks(&format!("{error} {error:?} {}", error.hint()), "hidden");
    }
    let upstream = upstream_from(&[("HTTPS_PROXY", "http://me:hidden@proxy.test".into())]);
    assert_lacks(&format!("{:?}", upstream.unwrap()), "hidden");
}

#[test]
fn the_bundle_holds_the_users_certificates_once_and_no_private_key() {
    assert_eq!(bundle(&[]), None);
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    for name in ["a.pem", "b.pem"] {
        std::fs::write(path(name), USER_CA.key().serialize_pem() + &USER_CA.pem()).unwrap();
    }
    let env = [("SSL_CERT_FILE", path("missing")), ("SSL_CERT_DIR", path(""))];
    assert_eq!(bundle(&env), Some(USER_CA.pem()));
}
