//! What a task cannot reach. Each refusal has a control that succeeds outside.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use kule_testkit::{Outcome, World, is_root};

use crate::fixture::*;

fn try_inside(world: &World, script: &str) -> Outcome {
    Outcome::of(world.command("kule exec -q t -- bash -c \"$0\"").arg(script))
}

#[track_caller]
fn out_of_reach(world: &World, script: &str) {
    world.sh(script);
    let inside = try_inside(world, script);
    assert!((1..125).contains(&inside.code), "{script}: {inside:?}");
}

/// A script that makes a system call, and fails unless it ends with one of these error numbers or none.
fn call(number: &str, arguments: &str, accepted: &str) -> String {
    format!(
        "python3 -c 'import ctypes as c, sys; l = c.CDLL(None, use_errno=True); sys.exit(l.syscall({number}, {arguments}) < 0 and c.get_errno() not in [{accepted}])'"
    )
}

#[test]
fn the_users_files() {
    let world = task(
        "mkdir ~/.ssh ../other; echo dummy > ~/.ssh/id_ed25519; echo dummy > ../other/secret; ln -s ~/.ssh/id_ed25519 link",
    );
    let root = world.root.display();
    for path in [
        "home/.ssh/id_ed25519",
        "other/secret",
        "home/.kule/kule.db",
        "project/link",
        "project/../other/secret",
    ] {
        out_of_reach(&world, &format!("cat {root}/{path}"));
    }
    out_of_reach(&world, &format!("cat /proc/{}/root{root}/other/secret", std::process::id()));
    assert_eq!(
        try_inside(&world, "readlink /proc/1/{root,cwd,exe} /proc/1/fd/*").stdout.trim(),
        ""
    );
    assert!(
        !world.inside("cat /proc/self/mounts").contains(".kule"),
        "the mount table names Kule's home"
    );
}

#[test]
fn the_users_environment() {
    let mut world = task("");
    world.set("ANTHROPIC_API_KEY", "dummy-secret");
    world.set("HTTPS_PROXY", "http://user:dummy-secret@127.0.0.1:9");
    out_of_reach(
        &world,
        "cat /proc/[0-9]*/environ 2>/dev/null | grep -ac dummy-secret || env | grep dummy-secret",
    );
    assert_eq!(
        world.sh("kule exec -q t --pass-env ANTHROPIC_API_KEY -- printenv ANTHROPIC_API_KEY"),
        "dummy-secret\n"
    );
}

#[test]
fn the_hosts_loopback() {
    let world = task("");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    out_of_reach(&world, &format!("echo > /dev/tcp/127.0.0.1/{port}"));
    listener.accept().unwrap();

    let proxied = format!(
        "kule exec -q t -- curl -s --noproxy '' -o /dev/null -w '%{{http_code}}' http://127.0.0.1:{port}/"
    );
    assert_eq!(world.sh(&proxied), "403");
    // Servers print this address as their own. It is the task's loopback, where nothing listens.
    assert_eq!(try_inside(&world, &format!("curl -s http://0.0.0.0:{port}/")).code, 7);
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "the proxy dialled the host's loopback");
}

#[test]
fn the_hosts_sockets() {
    let world = world("mkdir ../run");
    let places = [world.root.join("run/s"), world.home.join("s"), world.folder.join("s")];
    let name = world.root.to_str().unwrap();
    let _listeners = (
        places.each_ref().map(|path| UnixListener::bind(path).unwrap()),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap(),
    );
    world.sh("kule new --name t");
    for address in
        places.iter().map(|path| path.display().to_string()).chain([format!("\\0{name}")])
    {
        out_of_reach(
            &world,
            &format!(
                "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{address}\")'"
            ),
        );
    }
}

#[test]
fn the_hosts_processes_and_descriptors() {
    let world = task("echo dummy > ../secret");
    out_of_reach(&world, &format!("kill -0 {}", std::process::id()));
    assert_eq!(
        world.sh("exec 7< ../secret; cat /dev/fd/7; kule exec -q t -- sh -c 'ls /proc/$$/fd'"),
        "dummy\n0\n1\n2\n"
    );
}

#[test]
fn the_system_is_read_only_even_for_root() {
    let world = task("");
    assert_ne!(world.inside("id -u"), "0\n");
    assert_eq!(
        world.inside("grep -E 'CapEff|NoNewPrivs|Seccomp:' /proc/self/status | tr -d '\\t'"),
        "CapEff:0000000000000000\nNoNewPrivs:1\nSeccomp:2\n"
    );
    assert_eq!(world.inside("for path in / /usr /etc /etc/passwd /proc/sys/kernel/core_pattern; do test -w $path && echo $path; done; true"), "");
    assert_eq!(world.run("cat /etc/shadow > /dev/null").code == 0, is_root());
    assert_ne!(try_inside(&world, "cat /etc/shadow > /dev/null").code, 0);
}

#[test]
fn landlock_holds_where_the_mounts_would_not() {
    let world = task("");
    // The run's own /dev is a writable mount.
    assert_eq!(world.inside("test -w /dev; touch /dev/shm/made; touch /dev/made 2>&1 | grep -o 'Permission denied' || true"), "Permission denied\n");
}

#[test]
fn seccomp_refuses_what_reaches_into_the_kernel() {
    let world = task("");
    out_of_reach(&world, "unshare --user true");
    // `clone3` and `keyctl` have these numbers, and outside they only dislike their arguments.
    out_of_reach(&world, &call("435", "0, 0", "22"));
    out_of_reach(
        &world,
        &call(if cfg!(target_arch = "x86_64") { "250" } else { "219" }, "9999, 0", "95"),
    );
    let open = "python3 -c 'import socket, sys; socket.socket(getattr(socket, sys.argv[1]), socket.SOCK_DGRAM)'";
    world.inside(&format!("{open} AF_INET; {open} AF_UNIX; {open} AF_NETLINK"));
    assert!(
        try_inside(&world, &format!("{open} AF_PACKET"))
            .stderr
            .contains("Address family not supported")
    );
}

#[test]
fn tasks_do_not_share_their_files_or_loopback() {
    let world = task("kule new --name other");
    let mut server = Live::shell(&world, "other");
    let serve = "python3 -c 'import socket, time; s = socket.create_server((\"127.0.0.1\", 3000)); print(\"up\", flush=True); time.sleep(600)' &";
    assert_eq!(server.ask(&format!("touch ~/mine /tmp/mine mine; {serve}")), "up");
    let reach = ["cat ~/mine", "cat /tmp/mine", "cat mine", "echo > /dev/tcp/127.0.0.1/3000"];
    for script in reach {
        world.in_task("other", script);
        assert_eq!(try_inside(&world, script).code, 1, "{script}");
    }
    assert_eq!(
        world.run(&format!("kule exec -q other --no-network -- bash -c '{}'", reach[3])).code,
        1
    );
}

#[test]
fn the_command_never_starts_if_a_step_of_the_set_up_fails() {
    let world = task("");
    let steps = [
        ("clone", "namespaces"),
        ("mount", "namespaces"),
        ("ioctl", "network"),
        ("fsopen", "view"),
        ("fsconfig", "view"),
        ("fsmount", "view"),
        ("open_tree", "view"),
        ("mount_setattr", "view"),
        ("move_mount", "view"),
        ("pivot_root", "view"),
        ("umount2", "view"),
        ("capset", "privileges"),
        ("landlock_create_ruleset", "Landlock"),
        ("landlock_add_rule", "Landlock"),
        ("landlock_restrict_self", "Landlock"),
        ("seccomp", "seccomp"),
    ];
    let overlay = world.uses_overlay().then_some(("mount:when=2", "copy"));
    let attempt = |fault: &str| {
        let exec = "kule exec -q victim -- echo started; code=$?; kule rm --force victim > /dev/null; exit $code";
        world.run(&format!("kule new --name victim > /dev/null; strace -f -o /dev/null -e inject={fault} sh -c '{exec}'"))
    };
    for (call, part) in steps.into_iter().chain(overlay) {
        let outcome = attempt(&format!("{call}:error=EPERM"));
        assert_eq!(outcome.stdout, "", "{call}");
        assert!(outcome.stderr.starts_with("kule: cannot set up"), "{call}: {outcome:?}");
        outcome.failed(125, part);
    }
    assert_eq!(attempt("reboot:error=EPERM").succeeded("the control"), "started\n");
}

#[test]
fn a_machine_without_overlays_gets_clones() {
    let world = world("mkdir src; echo a > src/a.txt");
    // The first mount of a keeper makes its namespace private, and the second is the overlay.
    world.sh(
        "KULE_COPY= strace -f -o /dev/null -e inject=mount:error=EINVAL:when=2 kule new --name t",
    );
    assert_eq!(
        world.sh("cat ~/.kule/tasks/*/copy/files/src/a.txt; ls ~/.kule/tasks | wc -l"),
        "a\n1\n"
    );
    world.inside("mv src lib");
    assert_eq!(world.effects(""), ["pass moved src/a.txt → lib/a.txt"]);
}

#[test]
fn each_test_that_the_manual_names_exists() {
    let tests =
        Outcome::of(std::process::Command::new(std::env::current_exe().unwrap()).arg("--list"))
            .stdout;
    let rows =
        include_str!("../../../../docs/security.md").lines().filter(|line| line.ends_with("` |"));
    let named: Vec<&str> = rows
        .flat_map(|row| row.rsplit(" | ").next().unwrap().split('`').skip(1).step_by(2))
        .collect();
    assert!(named.len() > 20);
    named.iter().for_each(|name| assert!(tests.contains(&format!("::{name}: test")), "{name}"));
}
