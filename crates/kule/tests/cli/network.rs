//! A task's connections, through the real sandbox and proxy to scripted servers.

use insta::assert_snapshot;
use kule_testkit::{Request, Response, offline};

use crate::fixture::*;
use crate::servers::*;

#[test]
fn a_burst_of_connections_is_logged_whole_and_summed_over_runs() {
    let world = with_docs("");
    for _ in 0..2 {
        world
            .inside("curl -s --parallel -H 'Connection: close' 'http://docs.example.test/[1-100]'");
    }
    assert_eq!(world.json("status")["network"][0]["count"], 200);
    assert_eq!(world.sh("kule log | grep -c 'connection to'"), "200\n");
}

#[test]
fn each_connection_is_judged_and_logged() {
    let world = with_docs("");
    assert_snapshot!(world.transcript(&["kule exec -c -- curl -sf https://docs.example.test/", "kule exec -qc -- curl -s http://docs.example.test/"]), @"
    $ kule exec -c -- curl -sf https://docs.example.test/
    ! If it works outside, --explain lists what the sandbox kept from it.
    ! task 11111111 (t): no changes
    ! Refused docs.example.test:443 (no-rule-lets-it-pass); `kule rules allow docs.example.test:443` opens it
    [exit 22]
    $ kule exec -qc -- curl -s http://docs.example.test/
    kule: docs.example.test:80 needs approval, and there is nobody to ask (rule no-rule-lets-it-pass)
    hint: outside the sandbox, `kule rules allow docs.example.test:80` opens it
    ");
    assert_eq!(
        world.internet.connections(),
        NOTHING,
        "a refused connection reached the upstream proxy"
    );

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
    let world = task("");
    world.internet.serve("api.anthropic.com", |_: &Request| Response::ok("hello\n"));
    assert_eq!(world.sh("curl -s https://api.anthropic.com/"), "hello\n");
    assert_eq!(world.run("kule exec -qc -- curl -s https://api.anthropic.com/").code, 56);
}

#[test]
fn clients_that_ignore_proxy_variables_reach_an_allowed_host() {
    offline(|| {
        let world = with_docs("");
        assert_ne!(
            world.run("kule exec -qc -- curl -s --noproxy '*' https://docs.example.test/").code,
            0
        );
        assert_eq!(world.internet.connections(), NOTHING);
        world.sh("kule rules allow docs.example.test");
        assert_eq!(world.inside(FOUR_CLIENTS), "hello\n".repeat(4));
    });
}

#[test]
fn git_clones_over_https_and_over_ssh() {
    offline(|| {
        let world = task(&format!(
            "{SERVED_REPOSITORY}; ssh-keygen -qN '' -t ed25519 -f key; ssh-keygen -qN '' -t ed25519 -f ../host-key"
        ));
        world.internet.serve("git.example.test", git_server(&world));
        world.internet.serve_with("ssh.example.test", world.command("exec /usr/sbin/sshd -iq -f /dev/null -h $PWD/../host-key -o AuthorizedKeysFile=$PWD/key.pub -o StrictModes=no"));
        world.sh("kule rules allow git.example.test; kule rules allow ssh.example.test:22");
        let cloned = world.inside(
            &format!("git clone -q https://git.example.test/lib.git one
            GIT_SSH_COMMAND='ssh -i key -o StrictHostKeyChecking=no' git clone -q {}@ssh.example.test:{}/served/lib.git two
            cat {{one,two}}/lib.txt", world.sh("id -un").trim(), world.root.display()),
        );
        assert_eq!(cloned, "library\nlibrary\n");
    });
}

#[test]
fn only_a_name_that_passes_is_looked_up() {
    offline(|| {
        let world = task("");
        let looks_up = |flags: &str| {
            let trace = world.sh(&format!("unset {{HTTP,HTTPS}}_PROXY {{http,https}}_proxy; strace -fqq -e trace=socket -o ../trace kule exec -q {flags} -- curl -s http://docs.example.test/ > /dev/null 2>&1 || true; cat ../trace"));
            // The socket that the C library's resolver asks on.
            trace.contains("AF_INET, SOCK_DGRAM|SOCK_CLOEXEC|SOCK_NONBLOCK")
        };
        assert!(!looks_up("-c") && !looks_up("-c --wait 1"));
        assert!(looks_up("-c --allow-host docs.example.test"));
    });
}

#[test]
fn case_and_a_final_dot_change_no_verdict_and_a_look_alike_is_refused() {
    let world = with_docs("kule rules allow docs.example.test");
    world.internet.serve("*", |_: &Request| Response::ok(""));
    let codes = world.inside("for host in DOCS.Example.TEST docs.example.test. docs.example.test.other.test mydocs.example.test; do curl -so /dev/null -w '%{http_code} ' http://$host/; done");
    assert_eq!(codes, "200 200 403 403 ");
}

#[test]
fn the_password_of_the_users_proxy_stays_outside() {
    let mut world = with_docs("kule rules allow docs.example.test");
    world.internet.require_login("Basic bWU6ZHVtbXktcGFzc3dvcmQ=");
    assert_ne!(world.run("kule exec -qc -- curl -s https://docs.example.test/").code, 0);
    world.set("https_proxy", format!("http://me:dummy-password@{}", world.internet.address()));
    assert_eq!(world.inside("curl -s https://docs.example.test/"), "hello\n");
    is_nowhere(&world, "dummy-password");
}

#[test]
fn a_thousand_open_connections_do_not_starve_a_new_one() {
    let world = with_docs("kule rules allow docs.example.test");
    let fetched = world.inside(
        r#"ulimit -n 2000; proxy=${HTTP_PROXY#http://}
        for _ in $(seq 1000); do exec {idle}<> /dev/tcp/${proxy/://}; done
        curl -sS https://docs.example.test/"#,
    );
    assert_eq!(fetched, "hello\n");
}
