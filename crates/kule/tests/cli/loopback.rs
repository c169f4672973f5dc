//! A service of the host in a task, and a task's server on the host.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use kule_testkit::offline;

use crate::fixture::*;

/// Answers an upgrade on port 3000, and then sends back a frame with its argument after it.
const SERVER: &str = r#"cat > server.py <<'END'
import socket, sys
listener = socket.create_server(("127.0.0.1", 3000))
print("listening", flush=True)
client = listener.accept()[0]
client.recv(1000)
client.sendall(b"HTTP/1.1 101 \r\n\r\n")
client.sendall(client.recv(1000) + sys.argv[1].encode())
END"#;

fn talk(port: u16) -> String {
    let (mut server, mut rest) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    server.write_all(b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n").unwrap();
    server.read_exact(&mut [0; 17]).unwrap();
    server.write_all(b"from ").and_then(|()| server.read_to_string(&mut rest)).unwrap();
    rest
}

#[test]
fn two_tasks_publish_the_same_port() {
    offline(|| {
        let world = world(&format!("{SERVER}\nkule new --name one; kule new --name two"));
        let mut one =
            Live::start(&world, "kule exec -q one --publish 3000 -- python3 server.py one 2>&1");
        let said = [one.line(), one.line()];
        assert!(said.iter().any(|line| line.ends_with("http://127.0.0.1:3000")), "{said:?}");
        let mut two = Live::start(&world, "kule exec -q two -- python3 server.py two");
        assert_eq!(two.line(), "listening");
        let port = world.json("publish two 3000")["host_port"].as_u64().unwrap() as u16;
        let listening = world.sh("ss -Hltn | awk '{print $4}'");
        assert!(
            listening
                .lines()
                .all(|address| address.starts_with("127.0.0.1:") || address.starts_with("[::1]:")),
            "{listening}"
        );
        assert_eq!([talk(3000), talk(port)], ["from one", "from two"]);
    });
}

#[test]
fn a_rule_opens_one_service_of_the_host() {
    offline(|| {
        let world = task("");
        let [database, other] =
            [5432, 6379].map(|port| TcpListener::bind(("127.0.0.1", port)).unwrap());
        let query = |port: u16| {
            world.run(&format!("kule exec -qc -- bash -c 'cat < /dev/tcp/localhost/{port}'"))
        };
        assert_ne!(query(5432).code, 0);
        assert!(world.run("kule rules allow localhost:5432").stderr.contains("cannot be undone"));
        std::thread::spawn(move || database.accept()?.0.write_all(b"rows"));
        assert_eq!(query(5432).stdout, "rows");
        assert_ne!(query(6379).code, 0);
        other.set_nonblocking(true).unwrap();
        assert!(other.accept().is_err());
    });
}
