//! The signed history.

use insta::assert_snapshot;
use kule_testkit::World;

use crate::fixture::*;

fn with_history() -> World {
    let world = task("");
    world.inside("mkdir src; touch src/a.txt Makefile");
    world.sh("kule commit -- src; kule status; kule commit --approve; kule undo; kule rules allow example.com; kule rm --force t");
    world
}

#[test]
fn records_commits_undos_approvals_and_answers() {
    assert_snapshot!(with_history().transcript(&["kule history", "kule history -- src", "kule history --verify"]), @"
    $ kule history
      1  0000-00-00 00:00:00  commit 11111111 of task 22222222 in /world/project
         src/a.txt
      2  0000-00-00 00:00:00  commit 33333333 of task 22222222 in /world/project
         Makefile
         approved: Makefile
      3  0000-00-00 00:00:00  undo 33333333 of task 22222222 in /world/project
         Makefile
      4  0000-00-00 00:00:00  answer allow host example.com, ports 80 and 443 in /world/project
    $ kule history -- src
      1  0000-00-00 00:00:00  commit 11111111 of task 22222222 in /world/project
         src/a.txt
    $ kule history --verify
    the history verifies: 4 entries
    ");
}

#[test]
fn verify_finds_every_kind_of_tampering() {
    let cases = [
        (
            "UPDATE history SET entry = replace(entry, 'Makefile', 'harmless') WHERE number = 2",
            "entry 2 has been edited",
        ),
        ("DELETE FROM history WHERE number = 1", "missing or out of order at number 1"),
        ("DELETE FROM history WHERE number = 3", "missing or out of order at number 3"),
        ("UPDATE history SET number = 0 WHERE number = 2", "out of order at number 1"),
        ("DELETE FROM history WHERE number = 4", "entry 4 has been removed"),
        ("DELETE FROM history", "entry 4 has been removed"),
    ];
    for (tampering, finding) in cases {
        let world = with_history();
        rusqlite::Connection::open(world.kule_home().join("kule.db"))
            .unwrap()
            .execute(tampering, [])
            .unwrap();
        world.run("kule history --verify").failed(2, finding);
        world.sh("kule redo");
        world.run("kule history --verify").failed(2, "does not verify");
    }
    with_history()
        .run("rm ~/.kule/history.head; kule history --verify")
        .failed(2, "history.head is missing");
}
