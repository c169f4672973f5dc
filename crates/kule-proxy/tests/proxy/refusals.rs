use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;

use kule_proxy::{Proxy, Upstream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::run::*;
use crate::servers::*;

/// A run whose every name goes to the upstream, which so shows what got past the proxy.
fn watched() -> (Run, Server) {
    let upstream = Server::upstream(Server::http(echo).port);
    let env = vec![("ALL_PROXY", upstream.proxy_url("http"))];
    (Setup { env, refuses_private: true, ..Setup::default() }.start(), upstream)
}

#[test]
fn what_does_not_pass_is_refused_with_its_rule_and_goes_nowhere() {
    let (run, upstream) = watched();
    assert_has(&run.curl(&["https://DENIED.test./"]), "kule-rule: never");
    let reply = run.curl(&["http://unlisted.test/"]);
    assert_has(&reply, "HTTP/1.1 403");
    assert_has(&reply, "(rule unlisted)\nhint: outside the sandbox, `kule rules allow unlisted");
    assert_eq!(upstream.seen(), "");
    run.tunnel("API.test.:443");
    assert_has(&upstream.seen(), "CONNECT api.test:443 ");
    let expected =
        ["api.test passed listed", "denied.test refused never", "unlisted.test refused unlisted"];
    assert_eq!(run.outcomes(), expected);
}

#[test]
fn a_name_that_resolves_to_loopback_is_refused_and_the_listener_sees_nothing() {
    let server = Server::http(echo);
    let upstream = Server::upstream(server.port);
    for env in [vec![], vec![("ALL_PROXY", upstream.proxy_url("http"))]] {
        let run = Setup { env, refuses_private: true, ..Setup::default() }.start();
        for host in ["localhost", "127.0.0.1", "[::ffff:127.0.0.1]"] {
            let target = format!("{host}:{}", server.port);
            assert_has(&run.connect(&target).0, "kule-rule: private-address");
            assert_has(&run.curl(&[&format!("http://{target}/")]), "(rule private-address)");
        }
    }
    assert_eq!(server.seen() + &upstream.seen(), "");
    assert_has(&Run::direct().curl(&[&format!("http://localhost:{}/", server.port)]), "200 OK");
}

#[test]
fn malformed_requests_are_refused() {
    let (run, upstream) = watched();
    for line in [
        "CONNECT api.test",
        "CONNECT api.test:0",
        "CONNECT api.test:65979",
        "CONNECT api.test\x00.other.test:443",
        "CONNECT api.test%0a:443",
        "CONNECT api.test:hidden@other.test:443",
        "CONNECT http://api.test:443/",
        "GET http://api.test:hidden@other.test/",
        "GET https://api.test/",
        "GET /",
        "\x16\x03\x01",
    ] {
        assert_has(&read_all(run.send(format!("{line} HTTP/1.1\r\n\r\n"))), "HTTP/1.1 400");
    }
    assert_eq!(upstream.seen(), "");
    assert_lacks(&format!("{:?}", run.records()), "hidden");
}

#[test]
fn an_endless_head_is_cut_off() {
    let (run, _upstream) = watched();
    let head = format!("GET http://api.test/ HTTP/1.1\r\nX: {}", "a".repeat(100 << 10));
    assert_has(&read_all(run.send(head)), "HTTP/1.1 431");
}

#[test]
fn an_endless_client_hello_is_cut_off() {
    let (run, _upstream) = watched();
    let mut stream = run.tunnel("api.test:443");
    let one_byte_records = [1, 0, 0xff, 0xff].into_iter().chain([0; 12_000]);
    let hello = Vec::from_iter(one_byte_records.flat_map(|byte| [22, 3, 1, 0, 1, byte]));
    // The proxy may close before it has read all of this.
    let _ = stream.write_all(&hello);
    assert!(read_until(&mut stream, "never sent").is_err());
    assert_eq!(run.outcomes(), ["api.test refused bad-request"]);
}

/// The clock is paused, and jumps to the proxy's deadline once nothing else can happen.
#[tokio::test(start_paused = true)]
async fn a_stalled_request_is_closed() {
    let proxy = Proxy::new(Vec::new(), Upstream::default(), Arc::new(TestJudge::default()));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    client.write_all(b"CONNECT ").await.unwrap();
    let closed = async { assert_eq!(client.read(&mut [0]).await.unwrap_or(0), 0) };
    proxy.unwrap().serve(listener, closed).await;
}
