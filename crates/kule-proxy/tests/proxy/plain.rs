use std::io::{self, Write};

use crate::run::*;
use crate::servers::*;

#[test]
fn a_request_goes_on_without_its_hop_by_hop_headers() {
    let (server, run) = (Server::http(echo), Run::direct());
    let url = format!("http://{}/a?b", server.target());
    let headers = ["-HConnection: x-hop", "-HX-Hop: 1", "-HX-Kept: 1", "-HUpgrade: h2c", "-Ume:pw"];
    assert_has(&run.curl(&[&headers[..], &["-dbody", &url]].concat()), "POST /a?b HTTP/1.1\r\n");
    let seen = server.seen();
    assert_has(&seen, "X-Kept: 1\r\n");
    assert_has(&seen, "\r\n\r\nbody");
    for dropped in ["hop", "upgrade", "proxy-"] {
        assert_lacks(&seen.to_lowercase(), dropped);
    }
    let [record] = &run.records()[..] else { panic!("one request makes one record") };
    assert!(record.sent.min(record.received) > seen.len() as u64, "{record:?}");
}

#[test]
fn each_request_on_one_connection_is_judged_and_routed_on_its_own() {
    let (one, other, run) = (Server::http(echo), Server::http(echo), Run::direct());
    let targets = [one.target(), one.target(), other.target(), "127.0.0.1:1".into()];
    let requests = targets.map(|target| format!("GET http://{target} HTTP/1.1\r\n\r\n"));
    let replies = read_all(run.send(requests.concat()));
    assert_eq!(replies.matches("HTTP/1.1 200").count(), 3);
    assert_has(&replies, "the policy denies 127.0.0.1:1 (rule never)");
    let request = |server: &Server| format!("GET / HTTP/1.1\r\nhost: {}\r\n\r\n", server.target());
    assert_eq!(one.seen(), format!("(connection)\n{}", request(&one).repeat(2)));
    assert_eq!(other.seen(), format!("(connection)\n{}", request(&other)));
    let passed = "127.0.0.1 passed listed";
    assert_eq!(run.outcomes(), [passed, passed, passed, "127.0.0.1 refused never"]);
}

#[test]
fn a_server_that_closes_after_each_reply_is_dialled_again() {
    let server = Server::http(|_, stream| {
        stream.write_all(b"HTTP/1.0 200 OK\r\n\r\nuntil the end")?;
        Err(io::Error::other("close"))
    });
    let url = format!("http://{}/", server.target());
    assert_eq!(Run::direct().curl(&[&url, &url]).matches("until the end").count(), 2);
}

#[test]
fn the_host_header_must_agree() {
    let (server, run) = (Server::http(echo), Run::direct());
    let target = server.target();
    for hosts in ["other.test", "127.0.0.1", &format!("{target}\r\nHost: other.test")] {
        let request = format!("GET http://{target}/ HTTP/1.1\r\nHost: {hosts}\r\n\r\n");
        assert_has(&read_all(run.send(request)), "(rule name-mismatch)");
    }
    assert_eq!(server.seen(), "");
    let other_name = format!("-HHost: localhost:{}", server.port);
    assert_has(&run.curl(&[&other_name, &format!("http://{target}/")]), "200 OK");
}

#[test]
fn a_length_beside_chunks_is_not_passed_on() {
    let server = Server::raw(|mut stream, log| {
        log.add(&read_until(&mut stream, "\r\n0\r\n\r\n")?);
        stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n")
    });
    let head = "Content-Length: 1\r\nTransfer-Encoding: chunked\r\nConnection: close";
    let url = format!("http://{}/", server.target());
    let request = format!("POST {url} HTTP/1.1\r\n{head}\r\n\r\n2\r\nab\r\n0\r\n\r\n");
    assert_has(&read_all(Run::direct().send(request)), "HTTP/1.1 204");
    assert_has(&server.seen(), "\r\n2\r\nab\r\n");
    assert_lacks(&server.seen().to_lowercase(), "content-length");
}
