//! Kule killed, or out of disk, at each of its writes. `strace` injects the fault into the real process.

use std::collections::BTreeMap;

use kule_testkit::{Outcome, World};

use crate::fixture::*;

type Tree = BTreeMap<String, String>;

const WRITES: [&str; 12] = [
    "pwrite64",
    "write",
    "fsync",
    "mkdirat",
    "mkdir",
    "rename",
    "renameat2",
    "unlinkat",
    "symlinkat",
    "fchmod",
    "linkat",
    "copy_file_range",
];

/// A task with every kind of change, whose keeper has left.
fn varied_task() -> World {
    let world = git_task(
        "mkdir gone locked; seq 9 > merged.txt; echo e > edited.txt; echo g > gone/g.txt; echo l > locked/l.txt; echo s > swapped.txt; chmod 555 locked",
    );
    world.inside("sed -i s/1/task/ merged.txt; echo task > edited.txt; git commit -qm next edited.txt; rm -r gone swapped.txt; mkdir swapped.txt; echo task > locked/l.txt; ln -s edited.txt swapped.txt/link");
    world.sh("sed -i s/9/mine/ merged.txt; kule status");
    world
}

/// The workspace's files, and what git makes of them. Objects may stay after an undo.
fn state(world: &World) -> Tree {
    let mut tree = world.tree(false);
    tree.retain(|path, _| !path.starts_with(".git/"));
    tree.insert("git".into(), world.sh("git --no-optional-locks status --short -- ':!edited.txt'; git log --format=%s; git ls-files --stage"));
    tree
}

/// Runs `command` from the same start once for each call that `fault` can hit, and then `check`. Returns how many runs that was.
fn at_every_write(
    world: &World,
    command: &str,
    calls: &[&str],
    fault: &str,
    check: impl Fn(&Outcome, usize),
) -> usize {
    world.await_sweeps();
    world.sh("for lock in ~/.kule/tasks/*/keeper.alive; do test ! -e $lock || flock $lock true; done; mkdir ../saved; cp -a ~/.kule ../saved/home; cp -a . ../saved/project");
    let restore = "chmod -R u+rwX . ~/.kule; rm -rf ~/.kule; find . -mindepth 1 -delete; cp -a ../saved/home ~/.kule; cp -a ../saved/project/. .";
    let mut runs = 0;
    // Calls are counted for each thread, so the main thread gets a pass of its own.
    for (threads, calls) in [("", calls), ("-f -b execve", &calls[..3])] {
        for call in calls {
            for number in 1.. {
                let inject =
                    format!("inject=?{call}:{}", fault.replace("NUMBER", &number.to_string()));
                let outcome = world.run(&format!(
                    "strace {threads} -o ../trace -e trace=?{call} -e {inject} kule {command}"
                ));
                let was_hit = world.run("grep -qE 'INJECTED|killed by' ../trace").code == 0;
                assert!(was_hit || outcome.code == 0, "{inject}: {outcome:?}");
                runs += 1;
                check(&outcome, runs);
                world.await_sweeps();
                world.sh(restore);
                if !was_hit {
                    break;
                }
            }
        }
    }
    runs
}

fn is_all_or_nothing(world: &World, command: &str, reverse: &str, calls: &[&str], fault: &str) {
    let before = state(world);
    world.sh(&format!("kule {command}"));
    let after = state(world);
    world.sh(&format!("kule {reverse}"));
    assert_eq!(state(world), before);

    let runs = at_every_write(world, command, calls, fault, |outcome, run| {
        let edits = run % 2 == 0;
        if edits {
            world.sh("echo 'in between' > edited.txt");
        }
        let next = world.run("kule status --json");
        let mut found = state(world);
        let is_done = found["merged.txt"] == after["merged.txt"];
        let expected = if is_done { &after } else { &before };
        if edits {
            assert!(
                found
                    .insert("edited.txt".into(), expected["edited.txt"].clone())
                    .unwrap()
                    .contains("in between"),
                "{outcome:?} {next:?}"
            );
        }
        assert_eq!(found, *expected, "{outcome:?} {next:?}");
        assert!(is_done || outcome.code != 0, "it failed and said nothing: {outcome:?}");
        // The task agrees with the folder on whether the work is in.
        assert_eq!(
            next.succeeded("status").contains(r#""effects":[]"#),
            is_done == command.starts_with("commit"),
            "{outcome:?}"
        );
        world.sh("kule history --verify");
    });
    assert!(runs > 60, "only {runs} faults were injected");
}

const KILL: &str = "signal=KILL:when=NUMBER";
const FULL: &str = "error=ENOSPC:when=NUMBER+";
const NEED_SPACE: [&str; 5] = ["pwrite64", "write", "fsync", "mkdirat", "mkdir"];

fn committed_task() -> World {
    let world = varied_task();
    world.sh("kule commit --approve");
    world
}

#[test]
fn commit_killed() {
    is_all_or_nothing(&varied_task(), "commit --approve", "undo", &WRITES, KILL);
}

#[test]
fn undo_killed() {
    is_all_or_nothing(&committed_task(), "undo", "redo", &WRITES, KILL);
}

#[test]
fn commit_out_of_disk() {
    is_all_or_nothing(&varied_task(), "commit --approve", "undo", &NEED_SPACE, FULL);
}

#[test]
fn undo_out_of_disk() {
    is_all_or_nothing(&committed_task(), "undo", "redo", &NEED_SPACE, FULL);
}

#[test]
fn new_killed() {
    let world = world("mkdir src ../other; echo a > src/a.txt; ln -s src link; kule new ../other");
    let (tree, listed) = (world.tree(false), world.sh(LIST));
    let runs = at_every_write(&world, "new", &WRITES, KILL, |_, _| {
        assert_eq!(world.tree(false), tree);
        assert_eq!(world.in_task("", LIST), listed);
        assert!(!world.sh("kule gc; kule list").contains("damaged"));
    });
    assert!(runs > 40, "only {runs} faults were injected");
}

#[test]
fn a_rewind_past_a_sync_that_is_killed_never_leaves_the_users_edits_to_revert() {
    let world = task("seq 9 > a.txt");
    world.inside("sed -i s/1/task/ a.txt");
    world.sh("sed -i s/9/mine/ a.txt; touch mine.txt; kule sync");
    at_every_write(&world, "rewind --to 1", &["renameat2", "fsync", "unlinkat"], KILL, |_, _| {
        assert_eq!(
            world.sh("kule commit > /dev/null; grep '[a-z]' a.txt; ls; kule rm t > /dev/null"),
            "task\nmine\na.txt\nmine.txt\n"
        );
    });
}

#[test]
fn a_disk_that_really_fills_while_the_checkpoint_is_saved() {
    let world = world(
        "head -c 3000000 /dev/urandom > a.png; cp a.png ../original; echo a > a.txt; mkdir ../small",
    );
    let script = "mount -t tmpfs -o size=40m none ../small; export KULE_HOME=$PWD/../small/home
        kule exec -q -- sh -c 'echo task > a.png; echo task > a.txt'
        head -c 40m /dev/zero > ../small/filler 2> /dev/null; truncate -s -1m ../small/filler
        kule commit; echo $?; cmp a.png ../original; cat a.txt; rm ../small/filler
        kule commit > /dev/null; cat a.png; kule undo > /dev/null; cmp a.png ../original";
    let outcome =
        Outcome::of(&mut world.command_through(&["unshare", "--map-root-user", "--mount"], script));
    assert_eq!(outcome.stdout, "2\na\ntask\n", "{outcome:?}");
    outcome.failed(0, "No space left on device");
}
