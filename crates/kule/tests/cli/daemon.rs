//! Who may reach the daemon, and how it lives and ends.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use kule_testkit::{Act, World, script, until};
use serde_json::{Value, json};

use crate::fixture::*;

fn code(world: &World, daemon: &Daemon, arguments: &str) -> String {
    let Daemon { port, token, .. } = daemon;
    world.sh(&format!("PORT={port} TOKEN={token}; curl -s --noproxy '*' -m 20 -o /dev/null -w '%{{http_code}}' {arguments}"))
}

fn call(world: &World, Daemon { port, token, .. }: &Daemon, name: &str, given: Value) -> Value {
    let given = kule_engine::quoted(&given.to_string());
    serde_json::from_str(&world.sh(&format!("curl -s --noproxy '*' -H 'Authorization: Bearer {token}' --json {given} 127.0.0.1:{port}/api/{name}"))).unwrap()
}

fn state(world: &World, daemon: &Daemon) -> Value {
    call(world, daemon, "tasks", json!({}))[0]["state"].take()
}

const SOCKET: &str = "-H 'Connection: upgrade' -H 'Upgrade: websocket' -H 'Sec-WebSocket-Version: 13' -H 'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=='";

/// Quick, since it starts no process.
fn open_window(world: &World) -> TcpStream {
    let address: Value =
        serde_json::from_slice(&std::fs::read(world.kule_home().join("daemon.json")).unwrap())
            .unwrap();
    let (host, token) =
        (format!("127.0.0.1:{}", address["port"]), address["token"].as_str().unwrap());
    let headers = SOCKET.replace("-H '", "").replace("' ", "\r\n").replace('\'', "\r\n");
    let mut window = TcpStream::connect(&host).unwrap();
    write!(
        window,
        "GET /api/watch HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n{headers}\r\n"
    )
    .unwrap();
    assert!(BufReader::new(&window).lines().next().unwrap().unwrap().contains(" 101 "));
    window
}

#[test]
fn only_its_own_page_with_the_token_is_served() {
    let world = task("");
    let daemon = Daemon::start(&world);
    let known = "-H \"Authorization: Bearer $TOKEN\"";
    for (arguments, wanted) in [
        (format!("{known} 127.0.0.1:$PORT/api/tasks"), "200"),
        (format!("{known} -H \"Origin: http://localhost:$PORT\" localhost:$PORT/api/tasks"), "200"),
        ("127.0.0.1:$PORT/".into(), "200"),
        ("127.0.0.1:$PORT/api/tasks".into(), "401"),
        ("-H 'Authorization: Bearer ' 127.0.0.1:$PORT/api/tasks".into(), "401"),
        ("-b token=$TOKEN 127.0.0.1:$PORT/api/tasks?token=$TOKEN".into(), "401"),
        ("-d '' 127.0.0.1:$PORT/api/ticket".into(), "401"),
        (format!("{SOCKET} 127.0.0.1:$PORT/api/watch"), "401"),
        (
            format!(
                "{SOCKET} -H \"Sec-WebSocket-Protocol: kule, $TOKEN\" -H 'Origin: http://127.0.0.1:3000' 127.0.0.1:$PORT/api/watch"
            ),
            "403",
        ),
        (format!("{known} -H 'Origin: null' 127.0.0.1:$PORT/api/tasks"), "403"),
        (format!("{known} -H \"Host: example.test:$PORT\" 127.0.0.1:$PORT/api/tasks"), "403"),
        (format!("{known} 127.0.0.1:$PORT/api/tasks/remove?task=t"), "405"),
        (format!("{known} --json '{{' 127.0.0.1:$PORT/api/tasks/new"), "400"),
    ] {
        assert_eq!(code(&world, &daemon, &arguments), wanted, "{arguments}");
    }
}

#[test]
fn no_rule_opens_its_port_to_a_task_even_with_the_token() {
    let world = task("");
    let mut shell = Live::shell(&world, "t");
    let daemon = Daemon::start(&world);
    let Daemon { port, token, .. } = &daemon;
    world.sh(&format!("kule rules allow localhost:{port} 2>&1"));
    for way in ["--noproxy '*'", "--noproxy '' -x $HTTP_PROXY", "--noproxy '' -px $HTTP_PROXY"] {
        let ask = format!(
            "curl -sf {way} -H 'Authorization: Bearer {token}' http://127.0.0.1:{port}/api/tasks > /dev/null && echo served || echo refused"
        );
        assert_eq!(shell.ask(&ask), "refused", "{way}");
    }
    shell.finish();
    assert!(world.sh("kule status").contains("(kules-own-daemon)"));
}

#[test]
fn a_browser_gets_a_ticket_that_works_once_and_never_the_token() {
    let world = world(
        r#"printf '#!/bin/sh\necho "$1" > ~/opened.new; mv ~/opened.new ~/opened' > ../bin/xdg-open; chmod +x ../bin/xdg-open
        mkdir ../alone; cp "$(realpath ../bin/kule)" ../alone"#,
    );
    let daemon = Daemon::start(&world);
    world.run("kule app").failed(2, "no display");

    assert_eq!(world.sh("DISPLAY=:none ../alone/kule app"), "the app is open in your browser\n");
    until("the browser opens", || world.home.join("opened").exists());
    let url = world.sh("cat ~/opened");
    assert!(!url.contains(&daemon.token));
    let redeem =
        format!("-d {} 127.0.0.1:$PORT/api/ticket", url.trim().split_once("ticket=").unwrap().1);
    assert_eq!([code(&world, &daemon, &redeem), code(&world, &daemon, &redeem)], ["200", "401"]);
}

#[test]
fn a_home_has_one_daemon_which_leaves_when_it_is_idle() {
    let world = world("");
    let urls = world.sh("for n in 1 2 3 4; do kule app --print-url & done | sort -u");
    let daemon = Daemon::start(&world);
    assert_eq!(urls.lines().count(), 1);
    world.run("kule daemon").failed(2, "has a daemon already");
    drop(daemon);
    assert!(world.sh("kule daemon --idle-secs 0 2>&1").contains("listens on 127.0.0.1:"));
}

#[test]
fn a_run_outlasts_idleness_and_a_crash_leaves_it_interrupted_with_its_work() {
    let world = scripted("", []);
    let mut process = Live::start(&world, "exec kule daemon --idle-secs 3 2>&1");
    process.until("listens");
    let window = open_window(&world);
    let daemon = Daemon::start(&world);
    let task = call(&world, &daemon, "tasks/new", json!({"folder": world.folder}))["id"].take();
    let sleep = long_sleep(&world);
    let text = script([Act::run("touch b.txt"), Act::run(&format!("sleep {sleep}"))]);
    call(&world, &daemon, "conversation/send", json!({"task": task, "text": text}));
    until("the agent works", || processes_with(&sleep) == 1);
    drop(window);
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert_eq!(state(&world, &daemon), "working");
    world.run("kule run -c hello").failed(2, "kule attach");

    drop(process);
    until("nothing is left", || processes_with(&sleep) == 0);
    let daemon = Daemon::start(&world);
    assert_eq!(state(&world, &daemon), "interrupted");
    world.run("kule wait").failed(2, "interrupted");
    assert_eq!(world.effects(""), ["pass created b.txt"]);
}

#[test]
fn a_choice_outlasts_the_daemon_and_one_that_is_no_longer_offered_stops_nothing() {
    let world = scripted("", []);
    world.sh("kule new --name t");
    let (daemon, task) = (Daemon::start(&world), world.json("list")[0]["id"].take());
    let choice = json!({"task": task, "setting": "mode", "value": "default"});
    call(&world, &daemon, "conversation/choose", choice);
    until("the agent has the choice", || state(&world, &daemon) == "idle");
    drop(daemon);
    let starts_in = |mode: &str, options: &str| {
        let said = world.sh(&format!("kule run t --json {options} \"$PROMPT\""));
        assert!(said.contains(&format!(r#""current":"{mode}""#)), "{said}");
        said
    };
    starts_in("bypassPermissions", "--mode bypassPermissions");
    starts_in("default", "");
    world.sh("sed -i s/default/retired/ ~/.kule/tasks/*/choices-*");
    assert!(starts_in("bypassPermissions", "").contains("no longer offers the mode `retired`"));
}

#[test]
fn a_terminal_takes_over_a_conversation_that_rests_in_the_app() {
    let world = scripted("", [Act::say("From the terminal.")]);
    world.sh(r#"printf '#!/bin/sh\necho "$@" >> ~/notified' > ../bin/notify-send; chmod +x ../bin/notify-send; kule new; DISPLAY=:none kule app --print-url"#);
    let daemon = Daemon::start(&world);
    let task = world.json("list")[0]["id"].take();
    call(
        &world,
        &daemon,
        "conversation/send",
        json!({"task": task, "text": script([Act::Ask("Go on".into())])}),
    );
    until("the desktop is told", || world.run("grep 'needs you: Go on' ~/notified").code == 0);
    let mut terminal = kule_testkit::Terminal::open(&world, "kule attach; echo code $?");
    terminal.expect("Which one?");
    terminal.press("1\r");
    terminal.expect("permission: yes");
    terminal.expect("code 0");
    assert!(world.sh("kule run -c \"$PROMPT\"").contains("From the terminal."));
    assert_eq!(state(&world, &daemon), "idle");
    call(&world, &daemon, "conversation/open", json!({"task": task}));
    until("the agent rests", || {
        world.json("list")[0]["running"] == true && state(&world, &daemon) == "idle"
    });
    world.sh(&format!("kule rm {task}"));
}
