//! What is stored, and what `gc` and `rm` free.

use kule_testkit::World;

use crate::fixture::*;

/// How many files in each of these folders of Kule's home hold `word`.
fn holders(world: &World, word: &str) -> [usize; 4] {
    world.await_sweeps();
    ["snapshots", "tasks", "blobs", "trash"].map(|folder| {
        world.run(&format!("grep -rlx {word} ~/.kule/{folder}")).stdout.lines().count()
    })
}

#[test]
fn a_checkpoint_holds_only_what_changed() {
    let world = task("rm ~/.gitconfig; for n in $(seq 500); do echo $n > $n.txt; done");
    world.inside("echo new > 7.txt");
    assert_eq!(world.sh("kule commit > /dev/null; cat ~/.kule/blobs/*/* | sort"), "7\nnew\n");
}

#[test]
fn gc_keeps_pending_work_of_any_age() {
    let world = task("echo old > a.txt; echo kept > b.txt");
    let mut shell = Live::shell(&world, "t");
    shell.ask("echo pending > a.txt; echo done");
    drop(shell);
    world.sh("kule status; echo changed > b.txt; kule exec -q -- true; kule gc");
    world.await_sweeps();
    rusqlite::Connection::open(world.kule_home().join("kule.db"))
        .unwrap()
        .execute("UPDATE tasks SET created = 0, boot = 'long ago'", [])
        .unwrap();
    assert_eq!(
        world.sh(
            "kule gc > /dev/null; kule exec -qc -- cat b.txt; kule commit > /dev/null; cat a.txt"
        ),
        "kept\npending\n"
    );
}

#[test]
fn rm_frees_a_tasks_work_and_gc_its_snapshot_but_never_a_checkpoint() {
    let world = task("echo replaced > a.txt; echo untouched > b.txt");
    world.inside("echo committed > a.txt");
    world.sh("kule commit");
    world.inside("echo abandoned > a.txt");
    assert_eq!(holders(&world, "abandoned"), [0, 1, 1, 0]);

    world.sh("kule rm --force t");
    assert_eq!(holders(&world, "abandoned"), [0; 4]);
    assert_eq!(holders(&world, "untouched"), [1, 0, 0, 0], "the next task should start fast");
    assert!(world.json("gc")["freed"].as_u64().unwrap() > 0);
    assert_eq!(holders(&world, "untouched"), [0; 4]);
    assert_eq!(world.sh("kule undo > /dev/null; cat a.txt; kule gc > /dev/null; kule redo > /dev/null; cat a.txt"), "replaced\ncommitted\n");
}

#[test]
fn layers_that_no_task_uses_go_by_themselves() {
    let world = task("echo first > a.txt");
    world.sh("for word in second third fourth; do echo $word > a.txt; kule exec -q -- true; done");
    assert_eq!(
        ["first", "second", "third", "fourth"].map(|word| holders(&world, word)[0]),
        [1, 0, 0, 1]
    );
}

#[test]
fn gc_beside_other_commands_loses_nothing() {
    let world = task("echo 0 > a.txt");
    world.sh(
        "(while test ! -e ../stop; do kule gc; done) > /dev/null 2>&1 & trap 'touch ../stop; wait' EXIT
         for n in $(seq 10); do kule exec -q --name t$n -- sh -c \"echo $n > a.txt\"; kule commit t$n; kule rm t$n; done",
    );
    assert_eq!(world.sh("for n in $(seq 10); do kule undo > /dev/null; done; cat a.txt"), "0\n");
}
