//! A run that passes a limit ends, and its task is kept.

use insta::assert_snapshot;
use kule_testkit::{Terminal, World};

use crate::fixture::*;

#[track_caller]
fn ends(world: &World, flags: &str, script: &str, why: &str) {
    world
        .run(&format!("kule exec -c {flags} -- bash -c 'echo work > kept.txt; {script}'"))
        .failed(137, why);
    assert_eq!(world.inside("rm -f big; cat kept.txt; rm kept.txt"), "work\n");
}

#[test]
fn each_limit_ends_a_run() {
    let world = task("");
    ends(&world, "--timeout 2", "trap \"\" TERM; sleep 600", "ran for over 2s");
    ends(
        &world,
        "--memory 64M",
        "python3 -c \"import time; hog = bytes(range(256)) * (1 << 20); time.sleep(600)\"",
        "over 64 MiB of memory",
    );
    ends(
        &world,
        "--memory 32M",
        "head -c 64M /dev/zero > /dev/shm/hog; sleep 600",
        "over 32 MiB of memory",
    );
    ends(
        &world,
        "--processes 20",
        "for n in {1..30}; do sleep 600 & done; wait",
        "over 20 processes",
    );
    ends(&world, "--disk 8M", "head -c 16M /dev/zero > big; sleep 600", "grew by over 8 MiB");
    ends(&world, "--disk 8M", "fallocate -l 16M /tmp/big; sleep 600", "grew by over 8 MiB");
    assert!(world.sh("kule log").contains("ended at its limit: disk"));
}

#[test]
fn a_run_within_its_limits_is_left_alone() {
    let world = task("");
    world.inside("head -c 16M /dev/zero > /tmp/old");
    // Forked processes share their pages, which count once.
    let forks = "python3 -c 'import os, time\nshared = bytes(range(256)) * (1 << 17)\nfor _ in range(3): os.fork()\ntime.sleep(0.5)'";
    let report = world.run(&format!(
        "kule --json exec -c --memory 128M --disk 8M --processes 20 --timeout 5m -- {forks}"
    ));
    assert_eq!(report.code, 0, "{report:?}");
    let report: serde_json::Value = serde_json::from_str(&report.stderr).unwrap();
    assert_eq!(
        (&report["limits"]["memory"], &report["exceeded"]),
        (&(128 << 20).into(), &().into())
    );
}

#[test]
fn a_fork_bomb_ends_the_run_with_no_limit_set() {
    let world = task("");
    // It stops at 8,000 by itself, so that a Kule without the limit fails the test and not the machine.
    let bomb = "import _thread, time\n_thread.stack_size(1 << 16)\nfor _ in range(8000):\n try: _thread.start_new_thread(time.sleep, (60,))\n except RuntimeError: break\ntime.sleep(60)";
    std::fs::write(world.root.join("bomb.py"), bomb).unwrap();
    ends(&world, "< ../bomb.py", "python3 -", "over 4096 processes");
    ends(
        &world,
        "--processes 100",
        "bomb() { (($1)) && { bomb $(($1 - 1)) & bomb $(($1 - 1)) & }; sleep 60; }; bomb 9 2> /dev/null",
        "over 100 processes",
    );
}

#[test]
fn a_runaway_write_ends_the_run_before_the_disk_is_full() {
    let world = world("mkdir ../small");
    let script = "mount -t tmpfs -o size=128m none ../small; export KULE_HOME=$PWD/../small/kule
        setpriv --inh-caps=-all --ambient-caps=-all bash -c '
        kule exec --name t -- sh -c \"echo work > kept.txt; while head -c 2M /dev/zero; do sleep 0.05; done > big\"; echo $?
        test $(df --output=avail ../small | tail -1) -gt 1000 && kule exec -qc -- rm big && kule commit > /dev/null; cat kept.txt; kule rm t > /dev/null'";
    let starter: &[&str] = match kule_testkit::is_root() {
        true => &["unshare", "--mount"],
        false => &["unshare", "--mount", "--map-current-user", "--keep-caps"],
    };
    let outcome = kule_testkit::Outcome::of(&mut world.command_through(starter, script));
    assert_eq!(outcome.stdout, "137\nwork\n", "{outcome:?}");
    outcome.failed(0, "nearly full");
}

#[test]
fn limits_come_from_the_users_settings_unless_a_flag_says_otherwise() {
    let world = task("");
    world.sh(r#"printf '\xef\xbb\xbf[limits]\r\ntime = "1 hour"\r\ndisk = "2 GB"\r\n' > ~/.kule/config.toml"#);
    assert_snapshot!(world.transcript(&[
        "kule exec -c -- true",
        "kule exec -c --timeout 90s -- true",
        "kule exec -c --memory 512 -- true",
        "kule exec -c --timeout soon -- true",
        r#"printf '[limits]\nmemory = "lots"\n' > ~/.kule/config.toml; kule exec -c -- echo ran"#,
        r"printf '[limits]\nmemroy = 1\n' > ~/.kule/config.toml; kule exec -c -- echo ran",
    ]), @r#"
    $ kule exec -c -- true
    ! Limits: time 1h, disk growth 2 GiB
    ! task 11111111 (t): no changes
    $ kule exec -c --timeout 90s -- true
    ! Limits: time 1m 30s, disk growth 2 GiB
    ! task 11111111 (t): no changes
    $ kule exec -c --memory 512 -- true
    ! kule: invalid value '512' for '--memory <SIZE>': give a size of 1M or more, such as 512M or 8G
    ! hint: see `kule exec --help`
    [exit 125]
    $ kule exec -c --timeout soon -- true
    ! kule: invalid value 'soon' for '--timeout <TIME>': give a time such as 90s, 30m or 2h
    ! hint: see `kule exec --help`
    [exit 125]
    $ printf '[limits]\nmemory = "lots"\n' > ~/.kule/config.toml; kule exec -c -- echo ran
    ! kule: /world/home/.kule/config.toml:2: give a size of 1M or more, such as 512M or 8G
    ! hint: correct it; [limits] takes time = "30m", memory = "8G", processes = 1000 and disk = "20G"
    [exit 125]
    $ printf '[limits]\nmemroy = 1\n' > ~/.kule/config.toml; kule exec -c -- echo ran
    ! kule: /world/home/.kule/config.toml:2: unknown field `memroy`, expected one of `time`, `timeout`, `memory`, `processes`, `disk`
    ! hint: correct it; [limits] takes time = "30m", memory = "8G", processes = 1000 and disk = "20G"
    [exit 125]
    "#);
}

#[test]
fn the_terminal_comes_back_from_a_full_screen_program_that_was_ended() {
    let world = task("seq 100 > long.txt");
    let mut terminal = Terminal::open(
        &world,
        "kule exec -qc --processes 5 -- sh -c '(until test -e go; do sleep 0.1; done; for n in 1 2 3 4 5 6; do sleep 600 & done) & less long.txt'",
    );
    terminal.expect("\x1b[?1049h");
    terminal.expect("long.txt");
    world.inside("touch go");
    terminal.expect("\x1b[?1049l");
    terminal.expect("the run was ended");
}
