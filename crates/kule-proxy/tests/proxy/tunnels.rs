use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;

use kule_proxy::{Outcome, Record};

use crate::run::*;
use crate::servers::*;

fn mirror() -> Server {
    Server::raw(|stream, _| io::copy(&mut &stream, &mut &stream).map(drop))
}

fn ping(stream: &mut TcpStream) {
    stream.write_all(b"ping\n").unwrap();
    assert_eq!(read_until(stream, "\n").unwrap(), "ping\n");
}

#[test]
fn a_reply_follows_a_half_close_and_bytes_are_counted() {
    let server = Server::raw(|mut stream, _| {
        let request = read_all(&stream);
        write!(stream, "got {request}")
    });
    let run = Run::direct();
    let stream = run.send(format!("CONNECT localhost:{} HTTP/1.1\r\n\r\nearly", server.port));
    stream.shutdown(Shutdown::Write).unwrap();
    assert_eq!(read_all(stream), "HTTP/1.1 200 OK\r\n\r\ngot early");
    let expected = Record {
        host: "localhost".into(),
        port: server.port,
        outcome: Outcome::Passed,
        rule: "listed".into(),
        detail: None,
        asks: false,
        sent: 5,
        received: 9,
    };
    assert_eq!(run.records(), [expected]);
}

#[test]
fn a_server_may_speak_first_and_listen_after_it_has_finished() {
    for key_host in [None, Some("127.0.0.1")] {
        let (tell, heard) = std::sync::mpsc::channel();
        let server = Server::raw(move |mut stream, _| {
            stream.write_all(b"SSH-2.0-server\r\n")?;
            stream.shutdown(Shutdown::Write)?;
            tell.send(read_all(stream)).map_err(io::Error::other)
        });
        let run = Setup { key_host, ..Setup::default() }.start();
        let mut stream = run.tunnel(&server.target());
        assert_eq!(read_all(&stream), "SSH-2.0-server\r\n");
        stream.write_all(b"SSH-2.0-client\r\n").unwrap();
        drop(stream);
        assert_eq!(heard.recv().unwrap(), "SSH-2.0-client\r\n");
    }
}

#[test]
fn more_busy_tunnels_than_pipes_each_keep_their_own_bytes() {
    let (server, run) = (mirror(), Run::direct());
    let carry = |seed: usize| {
        let sent = Vec::from_iter((0..251).map(|i| (i + seed + 32) as u8)).repeat(30_000);
        let (stream, mut received) = (run.tunnel(&server.target()), Vec::new());
        thread::scope(|scope| {
            scope.spawn(|| (&stream).write_all(&sent).and(stream.shutdown(Shutdown::Write)));
            (&stream).read_to_end(&mut received).unwrap();
        });
        assert!(received == sent);
    };
    thread::scope(|scope| (0..12).for_each(|seed| drop(scope.spawn(move || carry(seed)))));
    let counts = Vec::from_iter(run.records().iter().map(|record| (record.sent, record.received)));
    assert_eq!(counts, [(7_530_000, 7_530_000); 12]);
}

#[test]
fn stopping_ends_and_records_every_open_tunnel() {
    let (server, run) = (mirror(), Run::direct());
    let mut open = Vec::from_iter((0..100).map(|_| run.tunnel(&server.target())));
    open.iter_mut().for_each(ping);
    assert_eq!(run.recorded_so_far(), 0);
    assert_eq!(run.outcomes(), ["127.0.0.1 passed listed"; 100]);
    assert!(open.into_iter().all(|stream| read_all(stream).is_empty()));
}

#[test]
fn a_host_that_is_down_is_a_failure_not_a_refusal() {
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let run = Run::direct();
    let (head, stream) = run.connect(&not_listening.local_addr().unwrap().to_string());
    assert_has(&head, "HTTP/1.1 502");
    assert_has(&read_all(stream), "kule: cannot connect to 127.0.0.1:");
    assert_eq!(run.outcomes(), ["127.0.0.1 failed listed"]);
}
