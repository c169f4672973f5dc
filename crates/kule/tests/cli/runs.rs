//! Commands in a task: their streams, codes and lifetimes.

use kule_testkit::until;

use crate::fixture::*;

/// A command can speak before Kule has let go of the task's lock, and has begun to catch its signals.
fn await_relay(run: &Live) {
    const TERM: u64 = 1 << 14;
    until("Kule catches signals", || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", run.child.id()));
        let caught = status.iter().flat_map(|status| status.lines());
        caught
            .filter_map(|line| line.strip_prefix("SigCgt:\t"))
            .all(|mask| u64::from_str_radix(mask, 16).unwrap() & TERM != 0)
    });
}

#[test]
fn gives_the_commands_own_code() {
    let world = task("echo text > plain");
    for (command, code) in [("true", 0), ("sh -c 'exit 42'", 42), ("sh -c 'kill -TERM $$'", 143)] {
        assert_eq!(world.run(&format!("kule exec -c -- {command}")).code, code, "{command}");
    }
    world.run("kule exec -c -- no-such-program").failed(127, "command not found");
    world.run("kule exec -c -- ./plain").failed(126, "cannot run ./plain");
}

#[test]
fn works_in_a_pipe_and_with_files() {
    let world = task("seq 200000 > ../numbers");
    assert_eq!(world.sh("seq 3 | kule exec -c -- tac | tr -d '\\n'"), "321");
    world.sh("kule exec -qc -- cat /dev/stdin < ../numbers > ../copied; cmp ../numbers ../copied");
    assert_eq!(world.sh("kule exec -qc -- sh -c 'echo 1; echo 2 > /dev/stderr; echo 3 > /dev/stdout' > ../both 2>&1; cat ../both"), "1\n2\n3\n");
    assert_eq!(
        world.run("kule exec -qc -- yes | head -1; echo ${PIPESTATUS[0]}").stdout,
        "y\n141\n"
    );
    world
        .run("kule exec -qc -- echo lost > /dev/full")
        .failed(125, "cannot write the command's output");
}

#[test]
fn leaves_unread_input_for_the_next_command() {
    let world = task("seq 200000 > ../numbers");
    assert_eq!(
        world.sh("{ kule exec -qc -- sh -c 'read line; echo $line'; head -1; } < ../numbers"),
        "1\n2\n"
    );
}

#[test]
fn passes_signals_on() {
    let world = task("");
    let mut run = Live::start(
        &world,
        "exec kule exec -qc -- bash -c 'trap \"echo caught; exit 9\" TERM; echo ready; sleep 600 & wait'",
    );
    assert_eq!(run.line(), "ready");
    await_relay(&run);
    world.sh(&format!("kill -TERM {}", run.child.id()));
    assert_eq!(run.finish(), ("caught\n".into(), Some(9)));
}

#[test]
fn a_command_that_joins_a_keeper_whose_sandbox_was_killed_gets_a_new_one() {
    let world = task("");
    let shell = Live::shell(&world, "t");
    await_relay(&shell);
    // Stopped, this client keeps the keeper from noticing.
    let client = shell.child.id();
    // A sweep may be its child too.
    let keeper = world.sh(&format!("kill -STOP {client}; pgrep -P {client} -f __keeper"));
    let holder = world.sh(&format!("pgrep -P {keeper}"));
    world.sh(&format!("kill -KILL {holder}"));
    until("the holder has ended", || {
        world.run(&format!("ps -o state= -p {holder}")).stdout == "Z\n"
    });
    assert_eq!(world.inside("echo works"), "works\n");
}

#[test]
fn a_run_leaves_nothing_behind_however_it_ends() {
    let world = git_task("echo a > a.txt");
    let (before, sleep) = (world.tree(true), long_sleep(&world));
    world.inside(&format!("setsid sleep {sleep} > /dev/null 2>&1 &"));
    assert_eq!(processes_with(&sleep), 0);

    let mut shell = Live::shell(&world, "t");
    shell.ask(&format!("setsid sleep {sleep} & echo started"));
    until("the sleep starts", || processes_with(&sleep) == 1);
    shell.child.kill().unwrap();
    until("the run ends with Kule", || processes_with(&sleep) == 0);
    // The keeper holds this lock until the copy is unmounted.
    world.sh("flock ~/.kule/tasks/*/keeper.alive true");
    assert_eq!(world.sh("find ~/.kule/tasks -type f ! -perm -400"), "", "a backup would fail");

    assert!(
        !std::fs::read_to_string("/proc/self/mounts")
            .unwrap()
            .contains(world.root.to_str().unwrap())
    );
    assert_eq!(world.effects(""), NOTHING);
    assert_eq!(world.inside("ls -A"), ".git\na.txt\n");
    assert_eq!(world.tree(true), before);
}

#[test]
fn commands_at_once_and_back_to_back_share_one_view() {
    let world = task("echo 0 > count.txt");
    let (mut one, mut other) = (Live::shell(&world, "t"), Live::shell(&world, "t"));
    one.ask("echo from one > shared.txt; echo done");
    assert_eq!(other.ask("cat shared.txt"), "from one");
    assert_eq!((one.finish().1, other.finish().1), (Some(0), Some(0)));

    world.sh("for n in $(seq 100); do kule exec -qc -- sh -c 'echo $(($(cat count.txt) + 1)) > count.txt'; done");
    assert_eq!(world.inside("cat count.txt"), "100\n");
}

#[test]
fn commands_that_race_to_start_the_keeper_all_run() {
    let world = task("");
    world.sh("for n in $(seq 12); do kule exec -q t -- touch $n.txt & jobs+=($!); done; for job in ${jobs[@]}; do wait $job; done");
    assert_eq!(world.effects("").len(), 12);
}

#[test]
fn everyday_programs_work_with_a_long_path_to_kules_home() {
    let mut world = world("");
    world.set("KULE_HOME", world.root.join("x".repeat(200)));
    let program = "import asyncio, getpass, multiprocessing as m, os, socket, pty\n\
        asyncio.run(asyncio.sleep(0)); m.Semaphore(); pty.openpty(); getpass.getuser()\n\
        socket.socket(socket.AF_UNIX).bind(os.environ['TMPDIR'] + '/s'); socket.create_server(('localhost', 0))\n\
        print(m.Pool(2).map(abs, [-1, -2]))";
    std::fs::write(world.folder.join("try.py"), program).unwrap();
    assert_eq!(world.sh("kule exec -q --no-network -- python3 try.py"), "[1, 2]\n");
}

#[test]
fn the_home_and_tmp_last_as_long_as_the_task_and_are_no_effects() {
    let world = task("");
    world.inside("echo kept > ~/note; echo kept > /tmp/note");
    assert_eq!(
        world.inside("cat ~/note /tmp/note; whoami > /dev/null; ulimit -n; umask"),
        format!("kept\nkept\n{}0022\n", world.sh("ulimit -n"))
    );
    assert_eq!(world.effects(""), NOTHING);
    assert!(!world.home.join("note").exists());
}

#[test]
fn a_workspace_in_the_users_home_works() {
    let world = world("mkdir -p ~/code/app ~/code/other; echo a > ~/code/app/a.txt");
    assert_eq!(
        world.sh("cd ~/code/app; kule exec -q -- sh -c 'ls ..; cat a.txt'; kule list"),
        "app\na\nno tasks; `kule run PROMPT` or `kule exec -- COMMAND` starts one\n"
    );
}
