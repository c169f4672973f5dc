//! A task's connections, through the real sandbox and proxy to scripted servers.

use insta::assert_snapshot;
use kule_testkit::{Internet, Request, Response, World};

use crate::fixture::*;

pub fn connect(world: &mut World, internet: &Internet) {
    internet.env().into_iter().for_each(|(name, value)| world.set(&name, value));
}

#[test]
fn each_connection_is_judged_and_logged() {
    let internet =
        Internet::start().host("docs.example.test", |_: &Request| Response::ok("hello\n"));
    let mut world = task("");
    connect(&mut world, &internet);
    assert_snapshot!(world.transcript(&["kule exec -c -- curl -sf https://docs.example.test/", "kule exec -qc -- curl -s http://docs.example.test/"]), @"
    $ kule exec -c -- curl -sf https://docs.example.test/
    ! task 11111111 (t): no changes
    ! Refused docs.example.test:443 (no-rule-lets-it-pass); `kule rules allow docs.example.test:443` opens it
    [exit 22]
    $ kule exec -qc -- curl -s http://docs.example.test/
    kule: docs.example.test:80 needs approval, and there is nobody to ask (rule no-rule-lets-it-pass)
    hint: outside the sandbox, `kule rules allow docs.example.test:80` opens it
    ");
    assert_eq!(internet.connections(), NOTHING, "a refused connection reached the upstream proxy");

    assert_eq!(
        world.sh(
            "kule exec -qc --allow-host docs.example.test -- curl -s http://docs.example.test/"
        ),
        "hello\n"
    );
    world.sh("kule rules allow docs.example.test:443");
    assert_eq!(world.inside("curl -s https://docs.example.test/"), "hello\n");
    assert_eq!(
        world.run("kule exec -qc --no-network -- curl -s https://docs.example.test/").stdout,
        ""
    );

    let log = world.json("log");
    let connections = log.as_array().unwrap().iter().filter(|entry| entry["type"] == "connection");
    let lines = connections.map(|entry| {
        format!(
            "{} {} {}",
            entry["port"],
            entry["outcome"].as_str().unwrap(),
            entry["rule"].as_str().unwrap()
        )
    });
    assert_eq!(
        Vec::from_iter(lines),
        [
            "443 refused no-rule-lets-it-pass",
            "80 refused no-rule-lets-it-pass",
            "80 passed you-allowed-it",
            "443 passed you-allowed-it"
        ]
    );
}

#[test]
fn an_agents_hosts_are_closed_to_other_commands() {
    let internet =
        Internet::start().host("api.anthropic.com", |_: &Request| Response::ok("hello\n"));
    let mut world = task("");
    connect(&mut world, &internet);
    assert_eq!(world.sh("curl -s https://api.anthropic.com/"), "hello\n");
    assert_eq!(world.run("kule exec -qc -- curl -s https://api.anthropic.com/").code, 56);
}
