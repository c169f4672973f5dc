//! Secrets that a task uses and never sees.

use insta::assert_snapshot;
use kule_testkit::{Request, Response, World, offline};

use crate::fixture::*;
use crate::servers::*;

const SECRET: &str = "dummy-secret-value";

fn with_secret(flags: &str) -> World {
    task(&format!(
        "echo {SECRET} | kule secrets add TOKEN --host docs.example.test {flags}; kule rules allow docs.example.test"
    ))
}

#[test]
fn secrets_are_added_listed_and_removed() {
    let world = world("");
    assert_snapshot!(world.transcript(&[
        "printf 'dummy-secret-value\\r\\n' | kule secrets add TOKEN --host Docs.Example.Test",
        "kule secrets list; stat -c %a ~/.kule/secrets/TOKEN; grep -rl dummy-secret ~/.kule",
        "kule secrets add TOKEN dummy-secret-value --host docs.example.test",
        "kule secrets add TOKEN=dummy-secret-value --host docs.example.test",
        "kule secrets add TOKEN --host docs.example.test",
        "kule secrets add TOKEN --host docs.example.test:8443",
        "kule secrets remove TOKEN; kule secrets list; ls ~/.kule/secrets",
    ]), @r"
    $ printf 'dummy-secret-value\r\n' | kule secrets add TOKEN --host Docs.Example.Test
    TOKEN  for docs.example.test  (in a file in Kule's home)
    Its hosts ask like any other; `kule rules allow HOST` opens one.
    $ kule secrets list; stat -c %a ~/.kule/secrets/TOKEN; grep -rl dummy-secret ~/.kule
    TOKEN  for docs.example.test  (in a file in Kule's home)
    600
    /world/home/.kule/secrets/TOKEN
    $ kule secrets add TOKEN dummy-secret-value --host docs.example.test
    ! kule: a secret's value does not go on the command line, where other programs can read it
    ! hint: leave it out, and Kule asks for it
    [exit 2]
    $ kule secrets add TOKEN=dummy-secret-value --host docs.example.test
    ! kule: a secret's name must be that of a variable, such as GITHUB_TOKEN
    ! hint: give only the name; Kule asks for the value, or reads it from stdin
    [exit 2]
    $ kule secrets add TOKEN --host docs.example.test
    ! kule: the value of TOKEN must have from 6 bytes to 16 KiB
    ! hint: give it again
    [exit 2]
    $ kule secrets add TOKEN --host docs.example.test:8443
    ! kule: a secret goes to a host over TLS, on any port that the task may reach
    ! hint: give `--host docs.example.test`
    [exit 2]
    $ kule secrets remove TOKEN; kule secrets list; ls ~/.kule/secrets
    removed TOKEN
    no secrets
    ");
}

#[test]
fn a_keychain_holds_the_value_where_there_is_one() {
    let world = with_docs("kule rules allow docs.example.test");
    let said = world.sh(&format!(
        r#"export XDG_RUNTIME_DIR=$PWD/../run; mkdir -m 700 ../run; dbus-run-session -- bash -c '
        gnome-keyring-daemon --foreground --unlock --components secrets <<< dummy-login > /dev/null 2>&1 & trap "kill $!" EXIT
        until dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetNameOwner string:org.freedesktop.secrets &> /dev/null; do kill -0 $! || exit; sleep 0.05; done
        echo {SECRET} | kule secrets add TOKEN --host docs.example.test
        kule exec -qc -- sh -c "curl -s -H \"x-api-key: \$TOKEN\" https://docs.example.test/"'"#
    ));
    assert!(said.contains("the keychain"), "{said}");
    assert_eq!(world.internet.requests()[0].header("x-api-key"), Some(SECRET));
    assert_eq!(world.run(&format!("grep -rl {SECRET} ~/.kule")).stdout, "");
}

#[test]
fn only_the_credential_header_is_filled_and_the_value_comes_back_nowhere() {
    let world = with_secret("");
    world.internet.serve("*", |request: &Request| Response::ok(format!("{:?}", request.headers)));
    world.sh("kule rules allow other.example.test");
    let replies = world.inside(r#"for host in docs other; do curl -sS -H "Authorization: Bearer $TOKEN" -H "X-Note: $TOKEN" -d "$TOKEN" https://$host.example.test/; done | tee replies.txt"#);
    let [own, other] = &world.internet.requests()[..] else { panic!() };
    assert_eq!(own.header("authorization").unwrap(), format!("Bearer {SECRET}"));
    assert_eq!(
        format!("{own:?} {} {other:?}", String::from_utf8_lossy(&own.body)).matches(SECRET).count(),
        1
    );
    assert!(replies.contains("Bearer ****"), "{replies}");
    is_nowhere(&world, SECRET);
}

#[test]
fn real_clients_trust_an_opened_connection() {
    offline(|| {
        let world = with_secret("");
        world.internet.serve(
            "docs.example.test",
            guarded(&format!("Bearer {SECRET}"), |_: &Request| Response::ok("hello\n")),
        );
        assert_eq!(world.inside(FOUR_CLIENTS), "hello\n".repeat(4));
    });
}

#[test]
fn a_java_in_the_users_home_trusts_it_too() {
    let mut world = with_secret("");
    world.sh("for java in ~/.sdkman/candidates/java/{17,21}; do mkdir -p $java/{bin,lib/security}; touch $java/{bin/java,lib/security/cacerts}; done");
    let javas = world.home.join(".sdkman/candidates/java");
    world.prepend_to_path(&javas.join("17/bin"));
    world.set("JAVA_HOME", javas.join("21"));
    let stores =
        "grep -l 'Kule run authority' ~/.sdkman/candidates/java/*/lib/security/cacerts | wc -l";
    assert_eq!(world.inside(stores), "2\n");
}

#[test]
fn with_fetch_only_git_clones_and_cannot_push() {
    for (flags, pushes) in [("--fetch-only", false), ("", true)] {
        let world = with_secret(flags);
        world.sh(SERVED_REPOSITORY);
        // x-access-token, and the secret.
        world.internet.serve(
            "docs.example.test",
            guarded("Basic eC1hY2Nlc3MtdG9rZW46ZHVtbXktc2VjcmV0LXZhbHVl", git_server(&world)),
        );
        assert_eq!(
            world.inside("git clone -q https://docs.example.test/lib.git; cat lib/lib.txt"),
            "library\n"
        );
        let pushed = world.run("kule exec -qc -- git -C lib push origin main:new");
        assert_eq!(
            (pushed.code == 0, world.sh("git -C ../served/lib.git branch").contains("new")),
            (pushes, pushes),
            "{pushed:?}"
        );
        is_nowhere(&world, SECRET);
    }
}

#[test]
fn http2_goes_through_to_a_server_that_speaks_nothing_else() {
    let mut world = with_secret("");
    world.sh("cd ..; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=docs -addext subjectAltName=DNS:docs.example.test -addext basicConstraints=CA:false -keyout key.pem -out server.pem");
    world.internet.serve_with("docs.example.test", world.command(&format!(
        r#"cd ..; exec node -e 'http2.createSecureServer({{key: fs.readFileSync("key.pem"), cert: fs.readFileSync("server.pem")}},
        (got, reply) => reply.end(`${{got.headers["x-api-key"] == "{SECRET}"}} ${{got.headers["x-api-key"]}}`)).emit("connection", new net.Socket({{fd: 0}}))'"#
    )));
    world.set("NODE_EXTRA_CA_CERTS", world.root.join("server.pem"));
    let reply = world.inside(r#"curl -sS --http2 -w ' %{http_version}' -H "x-api-key: $TOKEN" https://docs.example.test/"#);
    assert_eq!(reply, format!("true {} 2", "*".repeat(SECRET.len())));
}

#[test]
fn a_websocket_is_filled_and_its_messages_are_blanked() {
    let world = with_secret("");
    world.internet.serve("docs.example.test", |request: &Request| {
        // One text message, in two frames.
        let (start, end) = request.header("x-api-key").unwrap().as_bytes().split_at(9);
        Response::new(101, [&[0x01, 9], start, &[0x80, 9], end].concat())
            .header("connection", "upgrade")
            .header("upgrade", "websocket")
    });
    let heard = world.inside(r#"python3 -c 'import os, socket, ssl
server = ssl.create_default_context().wrap_socket(socket.create_connection(("docs.example.test", 443)), server_hostname="docs.example.test")
server.sendall(b"GET / HTTP/1.1\r\nHost: docs.example.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nX-Api-Key: %s\r\n\r\n" % os.environb[b"TOKEN"])
heard = server.makefile("rb")
while heard.readline() != b"\r\n": pass
server.sendall(b"\x81\x04ping")
for _ in range(3): print(heard.read(heard.read(2)[1]).decode(), end="")'"#);
    assert_eq!(heard, "*".repeat(SECRET.len()) + "ping");
}
